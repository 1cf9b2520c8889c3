//! The machine that a stage runs on: its threads, its processor and the kind of its device.

use crate::error::{Hinted, hinted};
use anyhow::Result;

crate::choice! {
    /// Where tensors live.
    pub enum DeviceKind { Cpu = "cpu", Libtorch = "libtorch", Cuda = "cuda", Wgpu = "wgpu" }
}

impl DeviceKind {
    pub fn is_gpu(self) -> bool {
        matches!(self, Self::Cuda | Self::Wgpu)
    }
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
