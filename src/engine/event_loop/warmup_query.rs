//! One query on every connection between two passes, outside the workload and its counts.

use std::io;

use mio::Events;
use rawbench_protocol::backend::tag;
use rawbench_protocol::{Rows, Scanner, frontend};

use super::open_connection::OpenConnection;
use super::{EventLoop, Link, WAKER};

impl EventLoop<'_> {
    /// Returns when every idle client's connection has answered. An SQL error is an answer.
    pub(super) fn run_warmup_query(&mut self, sql: &str, events: &mut Events) -> io::Result<()> {
        let mut request = Vec::new();
        frontend::query(&mut request, |out| out.extend_from_slice(sql.as_bytes()));
        let mut awaited: Vec<Option<Scanner>> = Vec::new();
        for slot in &mut self.slots {
            let client = &slot.client;
            let is_idle = !client.is_greeting() && !client.is_mid_message();
            awaited.push(match &mut slot.link {
                Link::Up(wire) if is_idle => {
                    wire.write(&request, self.poll.registry())?;
                    Some(Scanner::default())
                }
                _ => None,
            });
        }
        let mut open = awaited.iter().flatten().count();
        while open > 0 && !self.closing {
            match self.poll.poll(events, self.timer.timeout_until(None)) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                result => result?,
            }
            for event in events.iter() {
                let index = event.token().0;
                if event.token() == WAKER {
                    self.take_orders();
                } else if let Some(Some(scanner)) = awaited.get_mut(index)
                    && let Link::Up(wire) = &mut self.slots[index].link
                {
                    if wire.is_congested() {
                        wire.write(&[], self.poll.registry())?;
                    }
                    wire.hung_up |= event.is_read_closed() || event.is_error();
                    if read_answer(wire, scanner, &mut self.input)? {
                        awaited[index] = None;
                        open -= 1;
                    }
                } else if index < self.slots.len() {
                    self.handle_socket(index, event);
                }
            }
        }
        Ok(())
    }
}

/// Reads what has arrived, and tells whether that ends the answer.
fn read_answer(
    wire: &mut OpenConnection,
    scanner: &mut Scanner,
    buffer: &mut [u8],
) -> io::Result<bool> {
    let mut is_ready = false;
    loop {
        let mut input = wire.read(buffer)?;
        while let Some(frame) = scanner.next(&mut input, Rows::Skip).map_err(io::Error::other)? {
            is_ready |= frame.tag == tag::READY_FOR_QUERY;
        }
        if !wire.unread {
            return Ok(is_ready);
        }
    }
}
