//! Making, losing and closing connections.

use std::io;

use mio::{Events, Token};

use super::open_connection::OpenConnection;
use super::{EventLoop, Link};
use crate::connect::{Connector, Dial, DialStatus};
use crate::engine::client::{Abort, Host};
use crate::engine::orders::{Connected, Report};
use crate::time::Nanos;

/// Logins under way at the start, over all loops. More would only fill the listen backlog.
const CONCURRENT_DIALS: usize = 32;
/// The start waits this long for a reply to any greeting. A pooler in session mode answers only
/// the clients that it has a server for.
const GREETING_PATIENCE: Nanos = Nanos::secs(2);
const REDIAL_PAUSE: Nanos = Nanos::millis(50);
/// How long `--reconnect` keeps trying when no time limit would end the run, unless
/// `--drain-timeout` says otherwise.
const REDIAL_PATIENCE: Nanos = Nanos::secs(60);
/// How long the end waits for the backends to exit, which frees their slots for the next run and
/// publishes their statistics.
const GOODBYE_PATIENCE: Nanos = Nanos::secs(2);

pub(super) struct Dialling {
    connector: Connector,
    concurrent_max: usize,
    under_way: usize,
    /// Whether the first connections are still being made. Any failure then ends the run.
    starting: bool,
    refusal: Option<String>,
}

impl Dialling {
    pub fn new(connector: Connector, loops: usize) -> Self {
        Self {
            connector,
            concurrent_max: CONCURRENT_DIALS.div_ceil(loops),
            under_way: 0,
            starting: true,
            refusal: None,
        }
    }
}

impl EventLoop<'_> {
    /// Logs every client in and lets it prepare.
    pub(super) fn connect_all(
        &mut self,
        pinned: bool,
        events: &mut Events,
    ) -> io::Result<Connected> {
        let count = if self.program.load.connect_per_transaction { 0 } else { self.slots.len() };
        let (mut dialled, mut ready) = (0, 0);
        while !self.closing {
            let refused = self.dialling.refusal.is_some();
            if !refused && dialled < count && self.dialling.under_way < self.dialling.concurrent_max
            {
                self.dial(dialled);
                self.send(dialled, self.woke);
                dialled += 1;
            } else if self.dialling.under_way > 0 {
                self.turn(Nanos::NEVER, events)?;
            } else if ready < count && !self.slots[ready].client.is_greeting() {
                ready += 1;
            } else if !refused && ready < count && self.woke < self.last_traffic + GREETING_PATIENCE
            {
                self.turn(self.last_traffic + GREETING_PATIENCE, events)?;
            } else {
                break;
            }
        }
        self.dialling.starting = false;
        let pid = |slot: &super::Slot| match &slot.link {
            Link::Up(wire) => Some(wire.pid),
            _ => None,
        };
        Ok(Connected {
            pinned,
            backend_pids: self.slots.iter().filter_map(pid).collect(),
            refusal: self.dialling.refusal.take(),
            unanswered: self.unserved(),
        })
    }

    /// The clients that have had no answer since they first logged in.
    pub(super) fn unserved(&self) -> usize {
        self.slots.iter().filter(|slot| slot.client.is_greeting() && !slot.cut_off).count()
    }

    /// Connects a slot that is down, if it has a reason to and `until` has come.
    pub(super) fn redial(&mut self, index: usize, until: Nanos, now: Nanos) {
        let slot = &self.slots[index];
        let has_work = match self.program.load.connect_per_transaction {
            true => slot.client.in_flight() > 0,
            // Also after its last transaction, or its outage would last as long as the run.
            false => slot.cut_off && self.progress.admitting,
        };
        if has_work && now < until {
            self.set_alarm(index, until);
        } else if has_work {
            self.dial(index);
            if !matches!(self.slots[index].link, Link::Dialling { .. }) {
                self.send(index, now);
                self.make_runnable(index);
            }
        }
    }

    fn dial(&mut self, index: usize) {
        let dial = Box::new(Dial::new(&self.dialling.connector));
        self.slots[index].link = Link::Dialling { dial, since: self.cx.clock.now() };
        self.dialling.under_way += 1;
        self.advance_dial(index);
    }

    /// Does nothing unless the slot is dialling.
    pub(super) fn advance_dial(&mut self, index: usize) {
        let Link::Dialling { dial, since } = &mut self.slots[index].link else { return };
        let (since, registry, token) = (*since, self.poll.registry(), Token(index));
        let wire = match dial.advance(registry, token) {
            Ok(DialStatus::Pending { wake_at }) => {
                let moment = wake_at.map_or(Nanos::NEVER, |instant| self.cx.clock.moment(instant));
                return self.set_alarm(index, moment);
            }
            Ok(DialStatus::Ready(connection)) => OpenConnection::new(connection, registry, token)
                .map_err(|error| format!("could not watch a connection: {error}")),
            Err(error) => Err(error.to_string()),
        };
        let now = self.cx.clock.now();
        match wire {
            Ok(wire) => {
                self.replace_link(index, Link::Up(wire));
                let connections = &mut self.cx.meter.breakdown().connections;
                connections.made += 1;
                connections.connecting_ns += now - since;
                self.slots[index].client.handle_connected(now, &mut self.cx);
                self.end_outage_if_served(index, now);
            }
            Err(cause) => self.handle_dial_failure(index, cause, now),
        }
    }

    fn handle_dial_failure(&mut self, index: usize, cause: String, now: Nanos) {
        self.replace_link(index, Link::Down { until: now + REDIAL_PAUSE });
        if self.dialling.starting {
            self.dialling.refusal.get_or_insert(cause);
            return;
        }
        let load = &self.program.load;
        if load.reconnect {
            if !self.slots[index].cut_off {
                self.cx.try_report(Report::Reconnecting(cause.clone()));
            }
            self.mark_cut_off(index, true, now);
            let patience = load.drain_timeout.unwrap_or(REDIAL_PATIENCE);
            if self.progress.quota.is_none() || now < self.outages.since() + patience {
                if !self.progress.admitting {
                    // Under -C a transaction waits, and the drain is no time to send it.
                    self.slots[index].client.handle_closed(now, &mut self.cx);
                }
                return;
            }
        }
        let client = &mut self.slots[index].client;
        let text = format!("client {} aborted while establishing connection", client.id());
        client.abort(Abort { cause: Some(cause), text, remedy: None }, &mut self.cx);
        self.close(index, Link::Retired, now);
    }

    /// Returns the time.
    #[cold]
    pub(super) fn lose_connection(&mut self, index: usize, cause: &str) -> Nanos {
        let now = self.cx.clock.now();
        let client = &mut self.slots[index].client;
        let id = client.id();
        if self.dialling.starting {
            self.dialling.refusal.get_or_insert_with(|| cause.into());
        } else if !client.is_aborted() {
            self.cx.meter.breakdown().connections.lost += 1;
            if self.program.load.reconnect {
                self.cx.try_report(Report::Reconnecting(format!("client {id}: {cause}")));
                self.mark_cut_off(index, true, now);
                self.close(index, Link::Down { until: now + REDIAL_PAUSE }, now);
                return now;
            }
            let place = match client.awaited_command() {
                Some((script, command)) => {
                    format!(" in command {command} (SQL) of script {script}")
                }
                None => String::new(),
            };
            let text = format!("client {id} aborted{place}; {cause}");
            let remedy =
                Some("see the server's log; --reconnect carries on after a lost connection");
            client.abort(Abort { cause: None, text, remedy }, &mut self.cx);
        }
        self.close(index, Link::Retired, now);
        now
    }

    /// A login proves little: a pooler accepts one while its server is down.
    #[cold]
    pub(super) fn end_outage_if_served(&mut self, index: usize, now: Nanos) {
        let slot = &self.slots[index];
        if matches!(slot.link, Link::Up(_)) && !slot.client.is_greeting() {
            self.mark_cut_off(index, false, now);
        }
    }

    fn mark_cut_off(&mut self, index: usize, cut_off: bool, now: Nanos) {
        match (std::mem::replace(&mut self.slots[index].cut_off, cut_off), cut_off) {
            (false, true) => self.outages.handle_cut_off(now),
            (true, false) => self.outages.handle_restored(now),
            _ => {}
        }
    }

    /// Ends the slot's connection, and with it any transactions in flight.
    pub(super) fn close(&mut self, index: usize, next: Link, now: Nanos) {
        if let Link::Retired = next {
            self.mark_cut_off(index, false, now);
        }
        self.cx.out().clear();
        if let Link::Up(mut wire) = self.replace_link(index, next) {
            wire.terminate();
            wire.close(self.poll.registry());
        }
        self.slots[index].client.handle_closed(now, &mut self.cx);
    }

    pub(super) fn replace_link(&mut self, index: usize, link: Link) -> Link {
        let old = std::mem::replace(&mut self.slots[index].link, link);
        self.dialling.under_way -= usize::from(matches!(old, Link::Dialling { .. }));
        old
    }

    /// Says goodbye on every connection and waits for the server to close it.
    pub(super) fn disconnect_all(&mut self, events: &mut Events) -> io::Result<()> {
        let mut open = 0;
        for slot in &mut self.slots {
            match &mut slot.link {
                Link::Up(wire) if !slot.client.awaits_reply() => {
                    wire.terminate();
                    open += 1;
                }
                link => *link = Link::Retired,
            }
        }
        self.alarms.clear();
        self.runnable.clear();
        let deadline = self.cx.clock.now() + GOODBYE_PATIENCE;
        while open > 0 && self.woke < deadline {
            self.wait(deadline, events)?;
            for event in events.iter() {
                let Some(slot) = self.slots.get_mut(event.token().0) else { continue };
                if let Link::Up(wire) = &mut slot.link
                    && (event.is_read_closed() || wire.read(&mut self.input).is_err())
                    && let Link::Up(wire) = std::mem::replace(&mut slot.link, Link::Retired)
                {
                    wire.close(self.poll.registry());
                    open -= 1;
                }
            }
        }
        Ok(())
    }
}
