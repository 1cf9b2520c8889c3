//! The one place where a device is chosen.

use anyhow::Result;
use burn::tensor::Device;
use gelato_base::error::hinted;
use gelato_base::machine::DeviceKind;
use std::sync::{Mutex, PoisonError};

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

impl Lease {
    #[allow(deprecated)]
    pub fn new(kind: DeviceKind) -> Result<Self> {
        match kind {
            DeviceKind::Cpu => Ok(Lease { device: Device::flex(), gpu: None }),
            #[cfg(feature = "tch")]
            DeviceKind::Libtorch => Ok(Lease { device: Device::libtorch(), gpu: None }),
            #[cfg(feature = "tch")]
            DeviceKind::Cuda => match tch::Cuda::device_count() {
                ..=0 => anyhow::bail!(hinted(
                    "libtorch finds no CUDA device",
                    "check `nvidia-smi`, and build with `scripts/libtorch.sh cuda`; or use `--device cpu`"
                )),
                count => Ok(Lease::of_gpu(count as usize, Device::libtorch_cuda)),
            },
            #[cfg(not(feature = "tch"))]
            DeviceKind::Libtorch | DeviceKind::Cuda => anyhow::bail!(hinted(
                format!("this build has no libtorch, which the device `{kind}` needs"),
                "`scripts/libtorch.sh` fetches it and builds with `--features tch`"
            )),
            DeviceKind::Wgpu => Ok(Lease { device: wgpu()?, gpu: None }),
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

/// The default CPU backend.
pub fn host() -> Device {
    Device::flex()
}

/// For tests: the device that `GELATO_TEST_DEVICE` names, or else the host.
pub fn test_device() -> Device {
    let Ok(name) = std::env::var("GELATO_TEST_DEVICE") else { return host() };
    let kind = serde_json::from_value(name.into()).expect("`GELATO_TEST_DEVICE` names a device");
    Lease::new(kind).expect("that device can be opened").device.clone()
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
