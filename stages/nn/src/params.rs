//! Walking over a module's parameters, all of which are matrices.

use crate::{kernels, tensor, values};
use anyhow::{Result, ensure};
use burn::module::{Module, ModuleMapper, ModuleVisitor, Param};
use burn::tensor::Tensor;
use gelato_base::arrays::{Arrays, ArraysWriter};

/// Changes only the rank that the type claims, for visitors that are generic over it.
fn retype<const A: usize, const B: usize>(tensor: Tensor<A>) -> Tensor<B> {
    assert_eq!(A, B, "every parameter is a matrix");
    Tensor::from_dispatch(tensor.into_dispatch())
}

/// The parameters, in a fixed order.
pub fn list(module: &impl Module) -> Vec<Tensor<2>> {
    struct List(Vec<Tensor<2>>);
    impl ModuleVisitor for List {
        fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
            self.0.push(retype(param.val()));
        }
    }
    let mut list = List(Vec::new());
    module.visit(&mut list);
    list.0
}

/// The gradient of `loss` by each parameter, in the order of [`list`].
pub fn gradients(module: &impl Module, loss: Tensor<1>) -> Vec<Tensor<2>> {
    kernels::gradients(loss, list(module))
}

/// Each parameter's path, such as `encoder.linear.weight`, in the order of [`list`].
fn names(module: &impl Module, prefix: &str) -> Vec<String> {
    struct Names {
        path: Vec<String>,
        names: Vec<String>,
    }
    impl ModuleVisitor for Names {
        fn enter_module(&mut self, name: &str, _: &str) {
            self.path.push(name.to_owned());
        }
        fn exit_module(&mut self, _: &str, _: &str) {
            self.path.pop();
        }
        fn visit_float<const D: usize>(&mut self, _: &Param<Tensor<D>>) {
            self.names.push(self.path.join("."));
        }
    }
    let mut names = Names { path: vec![prefix.to_owned()], names: Vec::new() };
    module.visit(&mut names);
    names.names
}

/// Gives the parameters new values, in the order of [`list`]. Those that took gradients still do.
pub fn replace<M: Module>(module: &mut M, values: Vec<Tensor<2>>) {
    struct Replace(std::vec::IntoIter<Tensor<2>>);
    impl ModuleMapper for Replace {
        fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
            let new: Tensor<D> = retype(self.0.next().expect("one value for each parameter"));
            param.map(|old| {
                if old.is_autodiff() { new.autodiff().set_require_grad(old.is_require_grad()) } else { new }
            })
        }
    }
    *module = module.clone().map(&mut Replace(values.into_iter()));
}

/// Replaces each parameter by what `change` makes of it.
pub fn map(module: &mut impl Module, change: &mut dyn FnMut(Tensor<2>) -> Tensor<2>) {
    let values = list(module).into_iter().map(|weights| change(weights.inner())).collect();
    replace(module, values);
}

/// The same weights, for use in other operations than a [fused network's](kernels::network).
pub(super) fn in_graph<M: Module>(module: &M) -> M {
    struct InGraph;
    impl ModuleMapper for InGraph {
        fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
            param.map(|weights| if weights.is_autodiff() { weights.require_grad() } else { weights })
        }
    }
    module.clone().map(&mut InGraph)
}

/// The same weights in an autodiff graph of their own, which another thread can differentiate.
pub fn fork<M: Module>(module: &M) -> M {
    let mut fork = module.clone();
    let weights = list(module);
    if weights.iter().any(Tensor::is_require_grad) {
        replace(&mut fork, weights.into_iter().map(Tensor::inner).collect());
    }
    fork
}

/// The sum of several shards' gradients.
pub fn sum(shards: Vec<Vec<Tensor<2>>>) -> Vec<Tensor<2>> {
    let add = |a: Vec<Tensor<2>>, b| a.into_iter().zip(b).map(|(a, b)| a + b).collect();
    shards.into_iter().reduce(add).expect("a batch has rows")
}

/// Polyak averaging: `target ← (1 − τ) target + τ source`.
pub fn track<M: Module>(target: &mut M, source: &M, tau: f32) {
    let pairs = list(target).into_iter().zip(list(source));
    replace(target, pairs.map(|(old, new)| kernels::blend(old, new.inner(), tau)).collect());
}

pub fn save_tensor(name: &str, tensor: &Tensor<2>, out: &mut ArraysWriter) {
    out.copy(name, &tensor.dims(), &values(tensor.clone()));
}

/// Reads the array `name`, which must have the shape of `like`, onto the device of `like`.
pub fn load_tensor(name: &str, like: &Tensor<2>, arrays: &Arrays) -> Result<Tensor<2>> {
    let stored = arrays.matrix(name)?;
    let shape = [stored.rows(), stored.cols()];
    ensure!(shape == like.dims(), "`{name}` has shape {shape:?}, not {:?}", like.dims());
    Ok(tensor(&stored, &like.device().inner()))
}

pub fn save(module: &impl Module, prefix: &str, out: &mut ArraysWriter) {
    for (name, tensor) in names(module, prefix).iter().zip(list(module)) {
        save_tensor(name, &tensor, out);
    }
}

pub fn load(module: &mut impl Module, prefix: &str, arrays: &Arrays) -> Result<()> {
    let named = names(module, prefix).into_iter().zip(list(module));
    replace(module, named.map(|(name, like)| load_tensor(&name, &like, arrays)).collect::<Result<_>>()?);
    Ok(())
}
