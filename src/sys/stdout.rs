//! Whether the process was started without a standard output, as by `>&-`.
//!
//! Rust's runtime opens /dev/null in its place before `main`, so that writes would seem to
//! succeed. Only a constructor runs early enough to see the difference.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

static WAS_CLOSED: AtomicBool = AtomicBool::new(false);

// SAFETY: the loader calls each entry of this section as a C function, and `look` needs nothing
// of the runtime.
#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static CONSTRUCTOR: extern "C" fn() = look;

extern "C" fn look() {
    // SAFETY: F_GETFD touches no memory, and only fails if the descriptor is not open.
    let is_closed = unsafe { libc::fcntl(libc::STDOUT_FILENO, libc::F_GETFD) } == -1;
    WAS_CLOSED.store(is_closed, Ordering::Relaxed);
}

/// The error that a write would have met.
pub fn check_open() -> io::Result<()> {
    match WAS_CLOSED.load(Ordering::Relaxed) {
        true => Err(io::Error::from_raw_os_error(libc::EBADF)),
        false => Ok(()),
    }
}
