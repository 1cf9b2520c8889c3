//! Ctrl-C and SIGTERM. The first asks stages to save and stop; a second ends the process at once.

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

pub struct Signals(Arc<AtomicUsize>);

impl Signals {
    pub fn catch(stop: Arc<AtomicBool>) -> std::io::Result<Self> {
        let caught = Arc::new(AtomicUsize::new(0));
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_shutdown(signal, 128 + signal, stop.clone())?;
            flag::register_usize(signal, caught.clone(), signal as usize)?;
            flag::register(signal, stop.clone())?;
        }
        Ok(Self(caught))
    }

    /// The number of the signal that arrived, if one has.
    pub fn caught(&self) -> Option<u8> {
        Some(self.0.load(Ordering::Relaxed) as u8).filter(|&signal| signal != 0)
    }
}
