//! The allocator, which ends the program with a message when there is no memory left.

use mimalloc::MiMalloc;
use std::alloc::{GlobalAlloc, Layout};
use std::io::Write;

/// With glibc's allocator, which keeps handing memory back, a training step takes twice as long.
pub struct Allocator;

/// Nothing here allocates. The cache survives any exit, and training resumes from its last checkpoint.
fn checked(block: *mut u8, size: usize) -> *mut u8 {
    if block.is_null() {
        let hint = "lower `batch_size`, `hidden` or `latent_dim`, run fewer stages at once with `-j 1`, or use less data";
        let _ = writeln!(
            std::io::stderr(),
            "error: out of memory, with {size} more bytes needed\n  = hint: {hint}"
        );
        signal_hook::low_level::exit(1);
    }
    block
}

// SAFETY: every call goes to `MiMalloc` with the caller's own arguments.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { MiMalloc.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { MiMalloc.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        checked(unsafe { MiMalloc.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}
