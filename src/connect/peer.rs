//! Who is at the other end of a Unix socket.

use mio::net::UnixStream;
use nix::unistd::Uid;

/// The process that listens, as far as the platform tells.
#[derive(Debug, Clone, Copy)]
pub(super) struct Peer {
    pub(super) uid: Uid,
    pub(super) pid: Option<i32>,
}

impl Peer {
    #[cfg(target_os = "linux")]
    pub(super) fn of(socket: &UnixStream) -> Option<Self> {
        use nix::sys::socket::{getsockopt, sockopt};
        let credentials = getsockopt(socket, sockopt::PeerCredentials).ok()?;
        // A process in another pid namespace is reported as 0.
        let pid = Some(credentials.pid()).filter(|&pid| pid > 0);
        Some(Self { uid: credentials.uid().into(), pid })
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn of(socket: &UnixStream) -> Option<Self> {
        let (uid, _) = nix::unistd::getpeereid(socket).ok()?;
        Some(Self { uid, pid: None })
    }
}
