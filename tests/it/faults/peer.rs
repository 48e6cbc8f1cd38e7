//! A scripted server, for what a real one cannot be made to do. It lets anyone log in, and then
//! follows the same steps on every connection.

use std::io::{self, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use socket2::{Domain, SockAddr, Socket, Type};
use tempfile::TempDir;

use crate::support::Program;

const WELCOME: &[u8] = b"R\0\0\0\x08\0\0\0\0K\0\0\0\x0c\0\0\0\x07keysZ\0\0\0\x05I";
const CANCEL: &[u8] = b"\x04\xd2\x16\x2e\0\0\0\x07keys";
const NO_QUERIES: &[u8] = b"E\0\0\0\x17SERROR\0C0A000\0Mno\0\0Z\0\0\0\x05I";
pub const READY: &[u8] = b"Z\0\0\0\x05I";
pub const SUCCESS: &[u8] = b"C\0\0\0\x0dSELECT 1\0Z\0\0\0\x05I";

/// After the last step the peer reads on and says nothing.
#[derive(Clone, Copy)]
pub enum Step {
    /// Reads up to a message of this type. A Query on the way is refused.
    Expect(u8),
    Send(&'static [u8]),
    SendZeros(u64),
    /// Answers the Sync that a client sends after its login.
    Greet,
    /// Lets this many transactions succeed.
    Answer(u64),
    Close,
    /// Only the first connection to get here goes on to the later steps.
    OnlyOnce,
}

pub struct Peer {
    dir: TempDir,
    seen: Arc<Seen>,
}

#[derive(Default)]
struct Seen {
    cancels: AtomicUsize,
    only_once: AtomicBool,
}

impl Peer {
    /// Its listen backlog is tiny, and it is slow to accept.
    pub fn start(steps: &[Step]) -> Self {
        let peer = Self { dir: tempfile::tempdir().unwrap(), seen: Arc::default() };
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None).unwrap();
        socket.bind(&SockAddr::unix(peer.dir.path().join(".s.PGSQL.5432")).unwrap()).unwrap();
        socket.listen(4).unwrap();
        let (steps, seen) = (Arc::<[Step]>::from(steps), peer.seen.clone());
        thread::spawn(move || {
            for stream in UnixListener::from(socket).incoming() {
                let (steps, seen) = (steps.clone(), seen.clone());
                thread::spawn(move || serve(&stream?, &steps, &seen));
                thread::sleep(Duration::from_micros(500));
            }
        });
        peer
    }

    /// Points `program` here.
    pub fn serve(&self, program: Program) -> Program {
        program.env("PGHOST", self.dir.path()).env("PGUSER", "anyone")
    }

    /// A load whose transactions are one segment each.
    pub fn load(&self, flags: &str) -> Program {
        self.serve(super::load(flags)).args(["-M", "extended"]).script("select 1")
    }

    pub fn cancels(&self) -> usize {
        self.seen.cancels.load(Ordering::Relaxed)
    }
}

fn serve(stream: &UnixStream, steps: &[Step], seen: &Seen) -> io::Result<()> {
    let mut connection = Connection(BufReader::new(stream));
    if connection.read_body()? == CANCEL {
        seen.cancels.fetch_add(1, Ordering::Relaxed);
        return Ok(());
    }
    connection.send(WELCOME)?;
    for &step in steps {
        match step {
            Step::Expect(tag) => connection.expect(tag)?,
            Step::Send(bytes) => connection.send(bytes)?,
            Step::SendZeros(len) => {
                (0..len / 50_000).try_for_each(|_| connection.send(&[0; 50_000]))?
            }
            Step::Greet => connection.answer(READY)?,
            Step::Answer(count) => (0..count).try_for_each(|_| connection.answer(SUCCESS))?,
            Step::Close => return Ok(()),
            Step::OnlyOnce if seen.only_once.swap(true, Ordering::Relaxed) => break,
            Step::OnlyOnce => {}
        }
    }
    connection.expect(b'X')
}

struct Connection<'a>(BufReader<&'a UnixStream>);

impl Connection<'_> {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(bytes)
    }

    fn answer(&mut self, reply: &[u8]) -> io::Result<()> {
        self.expect(b'S')?;
        self.send(reply)
    }

    fn expect(&mut self, wanted: u8) -> io::Result<()> {
        loop {
            let mut tag = [0];
            self.0.read_exact(&mut tag)?;
            self.read_body()?;
            match tag[0] {
                tag if tag == wanted => return Ok(()),
                b'Q' => self.send(NO_QUERIES)?,
                b'X' => return Err(io::ErrorKind::UnexpectedEof.into()),
                _ => {}
            }
        }
    }

    fn read_body(&mut self) -> io::Result<Vec<u8>> {
        let mut length = [0; 4];
        self.0.read_exact(&mut length)?;
        let mut body = vec![0; u32::from_be_bytes(length) as usize - 4];
        self.0.read_exact(&mut body)?;
        Ok(body)
    }
}
