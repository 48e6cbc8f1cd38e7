//! The operating-system user that a cluster runs as. PostgreSQL refuses to be root.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use nix::errno::Errno;
use nix::unistd::{Gid, Uid, User, setgid, setuid};

use super::ClusterError;

/// The names that PostgreSQL's packages use, then one that every system has.
const UNPRIVILEGED_NAMES: [&str; 4] = ["postgres", "_postgres", "pgsql", "nobody"];

#[derive(Debug, Clone)]
pub struct Account {
    name: String,
    /// `None` for the user that rawbench itself runs as.
    identity: Option<Identity>,
}

#[derive(Debug, Clone)]
struct Identity {
    uid: Uid,
    gid: Gid,
    groups: Vec<libc::gid_t>,
}

impl Account {
    /// Under sudo this is the invoking user, who can reach their own builds.
    pub fn for_throwaway() -> Result<Self, ClusterError> {
        if !Uid::effective().is_root() {
            return Ok(Self::current());
        }
        let invoker = std::env::var("SUDO_USER").ok();
        let names = invoker.as_deref().into_iter().chain(UNPRIVILEGED_NAMES);
        let mut users = names.filter_map(|name| User::from_name(name).ok().flatten());
        let user = users.find(|user| !user.uid.is_root()).ok_or(ClusterError::NoAccount)?;
        Ok(Self::other(user.uid, user.gid))
    }

    pub fn owning(dir: &Path) -> Result<Self, ClusterError> {
        let metadata = dir.metadata().map_err(ClusterError::io("examine the data directory"))?;
        match Uid::from_raw(metadata.uid()) {
            owner if owner.is_root() => Err(ClusterError::RootDatadir(dir.into())),
            owner if owner == Uid::effective() => Ok(Self::current()),
            owner if Uid::effective().is_root() => Ok(Self::other(owner, metadata.gid().into())),
            _ => Err(ClusterError::ForeignDatadir(dir.into())),
        }
    }

    fn current() -> Self {
        Self { name: name_of(Uid::effective()), identity: None }
    }

    fn other(uid: Uid, gid: Gid) -> Self {
        let name = name_of(uid);
        let gid = User::from_uid(uid).ok().flatten().map_or(gid, |user| user.gid);
        let groups = groups_of(&name, gid).unwrap_or_else(|| vec![gid.as_raw()]);
        Self { name, identity: Some(Identity { uid, gid, groups }) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// A command that runs as this user, unaffected by the PG* variables meant for the client.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir("/").stdin(Stdio::null());
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_bytes().starts_with(b"PG"))
        {
            command.env_remove(name);
        }
        if let Some(Identity { uid, gid, groups }) = self.identity.clone() {
            // `Command::uid` would drop the supplementary groups, through which Debian's
            // server reads its TLS key.
            let become_user = move || {
                // SAFETY: the pointer and the count describe `groups`, which the closure owns.
                Errno::result(unsafe { libc::setgroups(groups.len() as _, groups.as_ptr()) })?;
                setgid(gid)?;
                Ok(setuid(uid)?)
            };
            // SAFETY: between fork and exec the closure makes three system calls; it neither
            // allocates nor takes a lock.
            unsafe { command.pre_exec(become_user) };
        }
        command
    }

    pub fn can_enter(&self, dir: &Path) -> bool {
        self.identity.is_none() || {
            let mut test = self.command("/bin/sh".as_ref());
            test.args(["-c", r#"test -x "$0""#]).arg(dir).status().is_ok_and(|end| end.success())
        }
    }

    /// Makes this user the owner of `path`.
    pub fn take(&self, path: &Path) -> io::Result<()> {
        self.identity.as_ref().map_or(Ok(()), |identity| {
            std::os::unix::fs::lchown(path, Some(identity.uid.into()), Some(identity.gid.into()))
        })
    }
}

fn name_of(uid: Uid) -> String {
    User::from_uid(uid).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name)
}

#[cfg(not(target_vendor = "apple"))]
fn groups_of(name: &str, gid: Gid) -> Option<Vec<libc::gid_t>> {
    let groups = nix::unistd::getgrouplist(&std::ffi::CString::new(name).ok()?, gid).ok()?;
    Some(groups.into_iter().map(Gid::as_raw).collect())
}

/// macOS resolves group membership when access is checked.
#[cfg(target_vendor = "apple")]
fn groups_of(_: &str, _: Gid) -> Option<Vec<libc::gid_t>> {
    None
}
