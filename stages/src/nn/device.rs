//! The one place where a device is chosen.

use crate::error::{Hinted, hinted};
use anyhow::Result;
use burn::tensor::Device;
use std::sync::{Mutex, PoisonError};

crate::choice! {
    /// Where tensors live.
    pub enum DeviceKind { Cpu = "cpu", Libtorch = "libtorch", Cuda = "cuda", Wgpu = "wgpu" }
}

/// The stages that are running on each GPU.
static LOADS: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// A device that a stage is using. A GPU counts as busy until its lease is dropped.
pub struct Lease {
    pub device: Device,
    gpu: Option<usize>,
}

impl Lease {
    /// Takes the least busy of `count` GPUs.
    #[cfg(any(test, feature = "tch"))]
    fn of_gpu(count: usize, open: impl Fn(usize) -> Device) -> Self {
        let mut loads = LOADS.lock().unwrap_or_else(PoisonError::into_inner);
        loads.resize(count, 0);
        let gpu = (0..count).min_by_key(|&gpu| loads[gpu]).expect("there is a GPU");
        loads[gpu] += 1;
        Self { device: open(gpu), gpu: Some(gpu) }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.gpu.iter().for_each(|&gpu| LOADS.lock().unwrap_or_else(PoisonError::into_inner)[gpu] -= 1);
    }
}

impl DeviceKind {
    pub fn is_gpu(self) -> bool {
        matches!(self, Self::Cuda | Self::Wgpu)
    }

    pub fn open(self) -> Result<Device> {
        self.lease().map(|lease| lease.device.clone())
    }

    #[allow(deprecated)]
    pub fn lease(self) -> Result<Lease> {
        match self {
            Self::Cpu => Ok(Lease { device: Device::flex(), gpu: None }),
            #[cfg(feature = "tch")]
            Self::Libtorch => Ok(Lease { device: Device::libtorch(), gpu: None }),
            #[cfg(feature = "tch")]
            Self::Cuda => match tch::Cuda::device_count() {
                ..=0 => anyhow::bail!(hinted(
                    "libtorch finds no CUDA device",
                    "check `nvidia-smi`, and build with `scripts/libtorch.sh cuda`; or use `--device cpu`"
                )),
                count => Ok(Lease::of_gpu(count as usize, Device::libtorch_cuda)),
            },
            #[cfg(not(feature = "tch"))]
            Self::Libtorch | Self::Cuda => anyhow::bail!(hinted(
                format!("this build has no libtorch, which the device `{self}` needs"),
                "`scripts/libtorch.sh` fetches it and builds with `--features tch`"
            )),
            Self::Wgpu => Ok(Lease { device: wgpu()?, gpu: None }),
        }
    }
}

/// The best card that wgpu finds. A process can set it up only once.
#[cfg(feature = "wgpu")]
fn wgpu() -> Result<Device> {
    static DEVICE: std::sync::OnceLock<Result<Device, String>> = std::sync::OnceLock::new();
    let open = || -> Result<Device, String> {
        let (device, setup) = Device::wgpu_options().init_with_setup().map_err(|error| error.to_string())?;
        let adapter = setup.adapter.get_info();
        let is_software = adapter.device_type == burn::tensor::wgpu::wgpu::DeviceType::Cpu;
        check_adapter(&adapter.name, is_software, std::env::var("CUBECL_WGPU_DEFAULT_DEVICE").ok())?;
        Ok(device)
    };
    DEVICE.get_or_init(open).clone().map_err(|error| {
        let hint = "install the card's Vulkan driver, or use `--device cpu`";
        hinted(format!("wgpu finds no card: {error}"), hint).into()
    })
}

/// A software adapter ends long loops early and reports no error, so it is taken only if it was `asked` for.
#[cfg(any(test, feature = "wgpu"))]
fn check_adapter(name: &str, is_software: bool, asked: Option<String>) -> Result<(), String> {
    if is_software && asked.as_deref() != Some("Cpu") {
        return Err(format!("`{name}` is a software adapter, whose searches can be wrong"));
    }
    Ok(())
}

#[cfg(not(feature = "wgpu"))]
fn wgpu() -> Result<Device> {
    anyhow::bail!(hinted("this build has no wgpu", "build with `cargo build --release --features wgpu`"))
}

/// The error for a panic with this message, if it says that a card's memory is full. burn has no other way to say so.
pub fn full_card(panic: &str) -> Option<Hinted> {
    let words = panic.to_lowercase().replace(['-', ' '], "");
    let says =
        ["outofmemory", "outofdevicememory", "can'tallocatebuffer"].iter().any(|&own| words.contains(own));
    says.then(|| {
        let hint = "run fewer stages at once with `-j`, or lower `batch_size` or `rollouts`";
        hinted("the card's memory is full", hint)
    })
}

/// Whether this is the default CPU backend, whose tensors are plain memory.
pub fn on_host(device: &Device) -> bool {
    device.clone().inner() == Device::flex()
}

/// The pieces of a batch that threads take. They do not depend on how many threads there are, so
/// neither do sums over them. Other devices spread the work themselves.
pub fn shards(rows: usize, device: &Device) -> Vec<std::ops::Range<usize>> {
    let count = if on_host(device) { (rows / 256).next_multiple_of(2).max(2).min(rows) } else { 1 };
    (0..count).map(|shard| shard * rows / count..(shard + 1) * rows / count).collect()
}

/// Threads to compute on. With a `count` of 0, there is one for each core.
pub fn thread_pool(count: usize) -> Result<rayon::ThreadPool> {
    // As much stack as a program's main thread has.
    let builder = rayon::ThreadPoolBuilder::new().num_threads(count).stack_size(8 << 20);
    Ok(builder.start_handler(|_| flush_denormals()).build()?)
}

/// Makes this thread treat denormal numbers as zero. Adam's moments decay into that range, where
/// arithmetic is many times slower. Every thread that computes must call it, or bytes would differ.
pub fn flush_denormals() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: this sets only the flush-to-zero and denormals-are-zero bits of MXCSR.
    unsafe {
        let mut control = 0u32;
        std::arch::asm!("stmxcsr [{}]", in(reg) &mut control, options(nostack));
        control |= 0x8040;
        std::arch::asm!("ldmxcsr [{}]", in(reg) &control, options(nostack, readonly));
    }
}

/// The name of this machine's processor, where the system tells it.
pub fn processor() -> Option<String> {
    let mut system = sysinfo::System::new();
    system.refresh_cpu_list(sysinfo::CpuRefreshKind::nothing());
    Some(system.cpus().first()?.brand().trim().to_owned()).filter(|name| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stages_go_to_the_least_busy_gpu() {
        let take = || Lease::of_gpu(3, |_| Device::flex());
        let mut leases = Vec::from([(); 4].map(|()| take()));
        assert_eq!(leases.iter().flat_map(|lease| lease.gpu).collect::<Vec<_>>(), [0, 1, 2, 0]);
        leases.remove(2);
        assert_eq!(take().gpu, Some(2));
    }

    #[test]
    fn a_software_adapter_is_refused_unless_it_is_asked_for() {
        assert!(check_adapter("llvmpipe", true, None).unwrap_err().contains("`llvmpipe` is a software"));
        assert!(check_adapter("llvmpipe", true, Some("DiscreteGpu(0)".to_owned())).is_err());
        assert!(check_adapter("llvmpipe", true, Some("Cpu".to_owned())).is_ok());
        assert!(check_adapter("Radeon", false, None).is_ok());
    }
}
