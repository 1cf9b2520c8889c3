//! The one place where a device is chosen.

use anyhow::Result;
use burn::tensor::Device;

crate::choice! {
    /// Where tensors live.
    pub enum DeviceKind { Cpu = "cpu", Libtorch = "libtorch", Cuda = "cuda" }
}

impl DeviceKind {
    pub fn open(self) -> Result<Device> {
        match self {
            Self::Cpu => Ok(Device::flex()),
            #[cfg(feature = "tch")]
            #[allow(deprecated)]
            Self::Libtorch => Ok(Device::libtorch()),
            #[cfg(feature = "tch")]
            #[allow(deprecated)]
            Self::Cuda => {
                anyhow::ensure!(
                    tch::Cuda::is_available(),
                    "libtorch finds no CUDA device\nhint: build against a CUDA libtorch, or use `--device cpu`"
                );
                Ok(Device::libtorch_cuda(0))
            }
            #[cfg(not(feature = "tch"))]
            Self::Libtorch | Self::Cuda => anyhow::bail!(
                "this build has no libtorch, which the device `{self}` needs\n\
                 hint: set `LIBTORCH` to a libtorch 2.9 folder and build with `--features tch`"
            ),
        }
    }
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
