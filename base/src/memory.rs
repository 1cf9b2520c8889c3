//! How much memory there is, and refusing work that cannot fit in it.

use crate::error::{Hinted, hinted};
use bytesize::ByteSize;
use std::sync::LazyLock;

/// The bytes of one of the numbers that data and networks are made of.
pub const NUMBER: f64 = size_of::<f32>() as f64;

/// The least of the machine's memory with its swap, a container's or a job's limit, and `ulimit`.
static AVAILABLE: LazyLock<u64> = LazyLock::new(|| {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let own = sysinfo::get_current_pid().ok().and_then(|pid| {
        let only = sysinfo::ProcessesToUpdate::Some(&[pid]);
        system.refresh_processes_specifics(only, false, sysinfo::ProcessRefreshKind::nothing());
        system.process(pid)?.cgroup_limits()
    });
    let installed = own.map_or(system.total_memory(), |limits| limits.total_memory) + system.total_swap();
    let limits = gelato_platform::memory_limits();
    limits.into_iter().chain([installed]).filter(|&bytes| bytes > 0).min().unwrap_or(u64::MAX)
});

pub fn fits(bytes: f64) -> bool {
    bytes <= *AVAILABLE as f64
}

/// Fails if `what` needs more bytes than there are.
pub fn check(bytes: f64, what: &str, hint: &str) -> Result<(), Hinted> {
    if fits(bytes) {
        return Ok(());
    }
    let [needed, available] = [bytes as u64, *AVAILABLE].map(ByteSize);
    Err(hinted(format!("{what} needs at least {needed} of memory, and there is {available}"), hint))
}
