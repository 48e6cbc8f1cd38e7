//! SIGINT and SIGTERM: the first asks for an orderly end, the second exits at once.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

/// The longest that anything may wait without looking at [`Interrupt::check`].
pub const CHECK_PERIOD: Duration = Duration::from_millis(50);

/// The signal that asked the program to stop.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Interrupted {
    #[error("interrupted by SIGINT")]
    Sigint,
    #[error("interrupted by SIGTERM")]
    Sigterm,
}

impl Interrupted {
    const ALL: [Self; 2] = [Self::Sigint, Self::Sigterm];

    fn number(self) -> i32 {
        match self {
            Self::Sigint => SIGINT,
            Self::Sigterm => SIGTERM,
        }
    }

    /// The shell's convention for a process that a signal ended.
    pub fn exit_code(self) -> u8 {
        128 + self.number() as u8
    }
}

/// Tells whether the user has asked to stop. The default value never does.
#[derive(Debug, Clone, Default)]
pub struct Interrupt {
    signal: Arc<AtomicUsize>,
}

impl Interrupt {
    /// Installs the process's signal handlers.
    pub fn install() -> io::Result<Self> {
        let interrupt = Self::default();
        let seen = Arc::new(AtomicBool::new(false));
        for signal in Interrupted::ALL {
            let number = signal.number();
            // Handlers run in this order, so the exit is armed only for the next signal.
            flag::register_conditional_shutdown(number, signal.exit_code().into(), seen.clone())?;
            flag::register(number, seen.clone())?;
            flag::register_usize(number, interrupt.signal.clone(), number as usize)?;
        }
        // A file at its size limit should be a failed write like any other. A handler does that
        // and, unlike ignoring the signal, is not inherited by child programs.
        flag::register(SIGXFSZ, Arc::default())?;
        Ok(interrupt)
    }

    pub fn check(&self) -> Result<(), Interrupted> {
        let number = self.signal.load(Ordering::Relaxed);
        let signal = Interrupted::ALL.into_iter().find(|signal| signal.number() as usize == number);
        signal.map_or(Ok(()), Err)
    }
}
