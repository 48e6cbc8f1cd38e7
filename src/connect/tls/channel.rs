//! One connection's TLS records.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::sync::Arc;

use rustls::ClientConnection;

use super::error::TlsError;
use super::offer::Offer;
use super::trust::Certificate;
use crate::connect::socket::{Received, Socket, closed};

pub(super) const ALPN: &[u8] = b"postgresql";

pub struct Channel {
    pub(super) connection: ClientConnection,
    pub(super) offer: Arc<Offer>,
    pub(super) direct: bool,
}

impl Channel {
    /// Does what can be done without blocking. True once the handshake is over.
    pub fn handshake(&mut self, socket: &mut Socket) -> Result<bool, TlsError> {
        let direct = self.direct;
        let failed = |error: io::Error| match error.downcast::<TlsError>() {
            Ok(error) => error,
            Err(_) if direct => TlsError::DirectRefused,
            Err(_) => TlsError::Closed,
        };
        while self.connection.is_handshaking() {
            self.flush(socket).map_err(failed)?;
            let received = self.receive(socket).map_err(failed);
            if received.is_err() {
                // The alert tells the server's log why.
                let _ = self.flush(socket);
            }
            if received?.would_block {
                return Ok(false);
            }
        }
        // Without it, this could be some other service that has the same certificate.
        if direct && self.connection.alpn_protocol() != Some(ALPN) {
            return Err(TlsError::DirectRefused);
        }
        Ok(true)
    }

    pub fn sent_certificate(&self) -> bool {
        self.offer.was_taken()
    }

    /// `None` if the certificate's signature names no hash function.
    pub fn end_point_hash(&self) -> Option<Vec<u8>> {
        Certificate::parse(self.connection.peer_certificates()?.first()?).ok()?.end_point_hash()
    }

    /// One `recv`, unless more has arrived than rustls takes at a time (4 kB).
    pub fn read(&mut self, socket: &mut Socket, buf: &mut [u8]) -> io::Result<Received> {
        let mut len = self.take_plaintext(buf);
        while len < buf.len() {
            let received = self.receive(socket);
            len += self.take_plaintext(&mut buf[len..]);
            match received {
                Ok(last) if last.drained && len < buf.len() => return Ok(Received { len, ..last }),
                Ok(_) => {}
                Err(error) if len == 0 => return Err(error),
                // The server's last words come first. The next read meets the end again.
                Err(_) => break,
            }
        }
        Ok(Received { len, drained: false, would_block: false })
    }

    pub fn write(&mut self, socket: &mut Socket, bytes: &[u8]) -> io::Result<usize> {
        self.flush(socket)?;
        if self.has_unflushed() || bytes.is_empty() {
            return Ok(0);
        }
        let taken = self.connection.writer().write(bytes)?;
        self.flush(socket)?;
        Ok(taken)
    }

    #[inline]
    pub fn has_unflushed(&self) -> bool {
        self.connection.wants_write()
    }

    fn take_plaintext(&mut self, buf: &mut [u8]) -> usize {
        // Its errors only say that there is none, or that there will be none.
        self.connection.reader().read(buf).unwrap_or(0)
    }

    /// Reads the socket once and decrypts the records that are complete.
    fn receive(&mut self, socket: &mut Socket) -> io::Result<Received> {
        let mut socket_io = SocketIo { socket, received: None };
        match self.connection.read_tls(&mut socket_io) {
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            _ => {}
        }
        let state = self.connection.process_new_packets();
        let state = state.map_err(|error| io::Error::other(TlsError::from(error)))?;
        socket_io.received.filter(|_| !state.peer_has_closed()).ok_or_else(closed)
    }

    fn flush(&mut self, socket: &mut Socket) -> io::Result<()> {
        let mut socket_io = SocketIo { socket, received: None };
        while self.connection.wants_write() && self.connection.write_tls(&mut socket_io)? > 0 {}
        Ok(())
    }
}

/// The socket as rustls wants it, noting how the read went.
struct SocketIo<'a> {
    socket: &'a mut Socket,
    received: Option<Received>,
}

impl Read for SocketIo<'_> {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        let received = self.received.insert(self.socket.receive(buf)?);
        if received.would_block { Err(ErrorKind::WouldBlock.into()) } else { Ok(received.len) }
    }
}

impl Write for SocketIo<'_> {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        self.socket.send(record)
    }

    fn write_vectored(&mut self, records: &[IoSlice<'_>]) -> io::Result<usize> {
        match records {
            [record] => self.socket.send(record),
            _ => self.socket.send_vectored(records),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
