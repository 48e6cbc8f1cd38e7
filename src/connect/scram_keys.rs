//! SCRAM keys, derived once for each password and salt on a thread of their own.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};
use std::{io, thread};

use rawbench_protocol::login::{Keys, Salt};

use super::settings::Password;

/// A pooler may invent a salt for every login, so old keys have to go.
const REMEMBERED_MAX: usize = 64;

/// Keys that are ready, or soon will be.
pub(super) struct Derivation {
    password: Password,
    salt: Salt,
    keys: OnceLock<Keys>,
}

impl Derivation {
    pub(super) fn keys(&self) -> Option<&Keys> {
        self.keys.get()
    }
}

#[derive(Default)]
pub(super) struct ScramKeyCache(Mutex<CacheState>);

#[derive(Default)]
struct CacheState {
    recent: VecDeque<Arc<Derivation>>,
    worker: Option<Sender<Weak<Derivation>>>,
}

impl ScramKeyCache {
    /// Returns at once.
    pub(super) fn request(&self, password: &Password, salt: Salt) -> io::Result<Arc<Derivation>> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let CacheState { recent, worker } = &mut *state;
        if let Some(known) = recent.iter().find(|it| it.salt == salt && it.password == *password) {
            return Ok(known.clone());
        }
        let worker = match worker {
            Some(worker) => worker,
            None => worker.insert(start_worker()?),
        };
        let new = Arc::new(Derivation { password: password.clone(), salt, keys: OnceLock::new() });
        worker.send(Arc::downgrade(&new)).map_err(io::Error::other)?;
        recent.truncate(REMEMBERED_MAX - 1);
        recent.push_front(new.clone());
        Ok(new)
    }
}

/// The thread ends when the scram_keys is dropped.
fn start_worker() -> io::Result<Sender<Weak<Derivation>>> {
    let (sender, requests) = mpsc::channel::<Weak<Derivation>>();
    thread::Builder::new().name("scram".into()).spawn(move || {
        for wanted in requests.iter().filter_map(|request| request.upgrade()) {
            wanted.keys.get_or_init(|| Keys::derive(wanted.password.expose(), &wanted.salt));
        }
    })?;
    Ok(sender)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn derives_once_for_each_password_and_salt() {
        let scram_keys = ScramKeyCache::default();
        let request = |password: &str, salt: &str| {
            let salt = Salt { bytes: salt.into(), iterations: 2 };
            scram_keys.request(&Password::new(password).unwrap(), salt).unwrap()
        };
        let first = request("a", "x");
        first.keys.wait();
        assert!(!Arc::ptr_eq(&first, &request("b", "x")));
        assert!(!Arc::ptr_eq(&first, &request("a", "y")));
        assert!(Arc::ptr_eq(&first, &request("a", "x")));
    }
}
