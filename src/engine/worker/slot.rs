//! All the state of one client: its script, its connection and its part in the run.

use std::io;
use std::sync::Arc;

use super::context::{Action, Context};
use super::run::RunState;
use crate::engine::client::{Abort, BATCH_LEN_MAX, Client, Disconnect, Schedule};
use crate::engine::meter::ClientTally;
use crate::engine::orders::Report;
use crate::time::Nanos;

const REDIAL_PAUSE: Nanos = Nanos::millis(50);
/// How long `--reconnect` keeps trying when no time limit would end the run, unless
/// `--drain-timeout` says otherwise.
const RECONNECT_TIMEOUT: Nanos = Nanos::secs(60);

/// Why a connection cannot be used any longer.
#[derive(Debug)]
pub enum Loss {
    Socket(io::Error),
    Replies(Disconnect),
}

pub(super) struct Slot<'p> {
    index: usize,
    client: Client<'p>,
    connection: ConnectionStatus,
    tally: ClientTally,
    /// Since when it has had room for an open loop's arrival; never, if it has none.
    free_since: Nanos,
    /// A query outside the load, until it is sent.
    query: Option<Arc<str>>,
    /// Whether it has nothing more to do in this run.
    finished: bool,
    /// Whether it has lost its connection and has yet to be answered on another.
    cut_off: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ConnectionStatus {
    /// Not connected, and the next attempt waits until this moment.
    Down {
        until: Nanos,
    },
    Dialling {
        since: Nanos,
    },
    /// `congested` while the socket leaves bytes waiting.
    Up {
        pid: i32,
        congested: bool,
    },
    /// Terminate has been sent.
    Leaving,
    /// Not connected, and no further attempt is made.
    Retired,
}

use ConnectionStatus::{Dialling, Down, Leaving, Retired, Up};

impl<'p> Slot<'p> {
    pub fn new(index: usize, client: Client<'p>) -> Self {
        Self {
            index,
            client,
            connection: Down { until: Nanos::ZERO },
            tally: ClientTally::default(),
            free_since: Nanos::NEVER,
            query: None,
            finished: true,
            cut_off: false,
        }
    }

    pub fn index(&self) -> usize {
        self.index
    }

    pub fn client(&self) -> &Client<'p> {
        &self.client
    }

    pub fn tally(&self) -> &ClientTally {
        &self.tally
    }

    pub fn free_since(&self) -> Nanos {
        self.free_since
    }

    pub fn backend_pid(&self) -> Option<i32> {
        if let Up { pid, .. } = self.connection { Some(pid) } else { None }
    }

    /// Whether it has had no answer since it first logged in.
    pub fn is_unserved(&self) -> bool {
        self.client.is_setting_up() && !self.cut_off
    }

    pub fn start_run(&mut self, cx: &mut Context) {
        (self.tally, self.finished) = (ClientTally::default(), false);
        cx.agenda.wake(self.index);
    }

    /// How many transactions it may begin now.
    #[inline(always)]
    pub fn room(&self, run: &RunState, cx: &Context) -> usize {
        let usable = if let Up { congested, .. } = self.connection {
            !congested && cx.out.len() < BATCH_LEN_MAX
        } else {
            cx.program.load.connect_per_transaction && matches!(self.connection, Down { .. })
        };
        if !usable || !run.may_begin() {
            return 0;
        }
        match run.quota() {
            None => self.client.room(),
            Some(quota) => {
                let spoken_for = self.tally.ended() + self.client.in_flight() as u64;
                quota.saturating_sub(spoken_for).min(self.client.room() as u64) as usize
            }
        }
    }

    pub fn note_room(&mut self, has_room: bool, now: Nanos) {
        self.free_since = if has_room { self.free_since.min(now) } else { Nanos::NEVER };
    }

    /// Begins at least one transaction and at most `most`, and says how many.
    #[inline(always)]
    pub fn begin(
        &mut self,
        script: usize,
        most: usize,
        schedule: Schedule,
        now: Nanos,
        cx: &mut Context,
    ) -> usize {
        self.client.begin(script, most, schedule, now, &mut cx.host(&mut self.tally))
    }

    pub fn begin_with_row(
        &mut self,
        script: usize,
        row: Option<u32>,
        schedule: Schedule,
        now: Nanos,
        cx: &mut Context,
    ) {
        self.client.begin_with_row(script, row, schedule, now, &mut cx.host(&mut self.tally));
    }

    pub fn skip(&mut self, script: usize, schedule: Schedule, now: Nanos, cx: &mut Context) {
        self.client.skip(script, schedule, now, &mut cx.host(&mut self.tally));
    }

    /// Whether it will send the query when it is next served.
    pub fn queue_query(&mut self, sql: &Arc<str>) -> bool {
        let is_idle = matches!(self.connection, Up { .. }) && !self.client.is_setting_up();
        self.query = is_idle.then(|| sql.clone());
        is_idle
    }

    #[inline(always)]
    pub fn handle_input(
        &mut self,
        input: &[u8],
        now: Nanos,
        cx: &mut Context,
    ) -> Result<(), Disconnect> {
        cx.last_traffic = now;
        self.client.handle_input(input, now, &mut cx.host(&mut self.tally))
    }

    pub fn handle_alarm(&mut self, now: Nanos, cx: &mut Context) {
        let host = &mut cx.host(&mut self.tally);
        if let Some(sql) = self.query.take() {
            self.client.send_uncounted(&sql, host);
        }
        self.client.handle_alarm(now, host);
    }

    pub fn handle_shell_result(
        &mut self,
        serial: u32,
        result: Result<Vec<u8>, String>,
        now: Nanos,
        cx: &mut Context,
    ) {
        self.client.handle_shell_result(serial, result, now, &mut cx.host(&mut self.tally));
    }

    #[cold]
    pub fn serve_between_runs(&mut self, now: Nanos, cx: &mut Context) {
        if self.cut_off && self.client.in_flight() == 0 {
            self.end_outage_if_served(now, cx);
        }
        self.flush(None, now, cx);
    }

    /// Nothing is in flight: it may be done with its connection, or with the run.
    #[inline(always)]
    pub fn handle_idle(&mut self, run: &mut RunState, now: Nanos, cx: &mut Context) {
        if self.cut_off {
            self.end_outage_if_served(now, cx);
        }
        let had_enough = run.quota().is_some_and(|quota| self.tally.ended() >= quota);
        let gone = self.client.is_aborted() || matches!(self.connection, Retired);
        if gone || had_enough || self.finished || !run.is_admitting() {
            self.finish(gone, run, now, cx);
        }
        if cx.program.load.connect_per_transaction && matches!(self.connection, Up { .. }) {
            self.close(Down { until: now }, now, cx);
        }
    }

    #[cold]
    fn finish(&mut self, is_gone: bool, run: &mut RunState, now: Nanos, cx: &mut Context) {
        if !std::mem::replace(&mut self.finished, true) {
            run.handle_slot_finished();
        }
        if is_gone || run.releases_early() {
            self.retire_if_up(now, cx);
        }
    }

    /// Announces what the client has written, and arranges for what it waits for.
    #[inline(always)]
    pub fn flush(&mut self, run: Option<&RunState>, now: Nanos, cx: &mut Context) {
        match self.connection {
            Up { congested, .. } => {
                if !congested && self.client.is_streaming() {
                    self.client.handle_writable(now, &mut cx.host(&mut self.tally));
                }
                cx.transmitting = (!cx.out.is_empty()).then_some(self.index);
            }
            Down { until } => self.redial(until, run, now, cx),
            Dialling { .. } | Leaving | Retired => {}
        }
        cx.agenda.wake_at(self.index, self.client.poll_alarm());
    }

    #[inline(always)]
    pub fn transmit<E>(
        &mut self,
        now: Nanos,
        write: impl FnOnce(&[u8]) -> Result<bool, E>,
        cx: &mut Context,
    ) -> Result<(), E> {
        self.client.handle_written(now);
        cx.last_traffic = now;
        let written = write(&cx.out);
        cx.out.clear();
        if written? {
            self.set_congested(true);
        } else if self.client.is_streaming() {
            cx.agenda.wake(self.index);
        }
        Ok(())
    }

    pub fn handle_flushed(&mut self) {
        self.set_congested(false);
    }

    fn set_congested(&mut self, is_congested: bool) {
        if let Up { congested, .. } = &mut self.connection {
            *congested = is_congested;
        }
    }

    pub fn dial(&mut self, now: Nanos, cx: &mut Context) {
        self.connection = Dialling { since: now };
        cx.act(Action::Dial(self.index));
    }

    /// Connects, if it has a reason to and `until` has come.
    fn redial(&mut self, until: Nanos, run: Option<&RunState>, now: Nanos, cx: &mut Context) {
        let has_work = match cx.program.load.connect_per_transaction {
            true => self.client.in_flight() > 0,
            // A client reconnects even after its last transaction. Otherwise its outage would
            // last as long as the run.
            false => self.cut_off && run.is_some_and(RunState::is_admitting),
        };
        if has_work && now < until {
            cx.agenda.wake_at(self.index, until);
        } else if has_work {
            self.dial(now, cx);
        }
    }

    pub fn handle_connected(&mut self, pid: i32, now: Nanos, cx: &mut Context) {
        let up = Up { pid, congested: false };
        if let Dialling { since } = std::mem::replace(&mut self.connection, up) {
            cx.meter.connected(now - since);
        }
        if self.cut_off {
            cx.report(Report::Reconnected { client: self.client.id(), backend_pid: pid });
        }
        self.client.handle_connected(now, &mut cx.host(&mut self.tally));
        self.end_outage_if_served(now, cx);
    }

    pub fn handle_dial_failure(
        &mut self,
        cause: String,
        run: Option<&RunState>,
        now: Nanos,
        cx: &mut Context,
    ) {
        self.connection = Down { until: now + REDIAL_PAUSE };
        let (Some(run), load) = (run, &cx.program.load) else { return };
        if load.reconnect {
            if !self.cut_off {
                cx.report(Report::Reconnecting(cause.clone()));
            }
            cx.outages.note_cause(&cause);
            self.mark_cut_off(true, now, cx);
            let timeout = load.drain_timeout.unwrap_or(RECONNECT_TIMEOUT);
            if run.quota().is_none() || now < cx.outages.since() + timeout {
                if !run.is_admitting() {
                    // Under -C a transaction is waiting for this connection. Give it up, since
                    // nothing new is sent during the drain.
                    self.client.handle_closed(now, &mut cx.host(&mut self.tally));
                }
                return;
            }
        }
        let text = format!("client {} aborted while establishing connection", self.client.id());
        let abort = Abort { cause: Some(cause), text, remedy: None };
        self.client.abort(abort, &mut cx.host(&mut self.tally));
        self.close(Retired, now, cx);
    }

    pub fn describe(&self, loss: &Loss) -> String {
        match loss {
            Loss::Replies(cause) => cause.to_string(),
            Loss::Socket(error) if error.kind() != io::ErrorKind::UnexpectedEof => {
                format!("the connection to the server was lost: {error}")
            }
            Loss::Socket(_) if self.client.is_mid_message() => {
                "the server closed the connection in the middle of a message".into()
            }
            Loss::Socket(_) => "the server closed the connection unexpectedly".into(),
        }
    }

    /// Under `--reconnect` it is then down, and otherwise its client has aborted.
    pub fn handle_lost(&mut self, loss: &Loss, now: Nanos, cx: &mut Context) {
        if self.client.is_aborted() {
            return;
        }
        let (id, cause) = (self.client.id(), self.describe(loss));
        cx.meter.lost_connection();
        if cx.program.load.reconnect {
            cx.report(Report::Reconnecting(format!("client {id}: {cause}")));
            cx.outages.note_cause(&cause);
            self.mark_cut_off(true, now, cx);
            return self.close(Down { until: now + REDIAL_PAUSE }, now, cx);
        }
        let place = match self.client.awaited_command() {
            Some((script, command)) => format!(" in command {command} (SQL) of script {script}"),
            None => String::new(),
        };
        let text = format!("client {id} aborted{place}; {cause}");
        let remedy = Some(match loss {
            Loss::Replies(Disconnect::OnConnect { .. }) => "correct the SQL of --on-connect",
            _ => "see the server's log; --reconnect carries on after a lost connection",
        });
        self.client.abort(Abort { cause: None, text, remedy }, &mut cx.host(&mut self.tally));
    }

    /// An outage ends with the first answer and not with the login, because a pooler accepts logins
    /// while its server is down.
    #[cold]
    fn end_outage_if_served(&mut self, now: Nanos, cx: &mut Context) {
        if matches!(self.connection, Up { .. }) && !self.client.is_setting_up() {
            self.mark_cut_off(false, now, cx);
        }
    }

    fn mark_cut_off(&mut self, cut_off: bool, now: Nanos, cx: &mut Context) {
        match (std::mem::replace(&mut self.cut_off, cut_off), cut_off) {
            (false, true) => cx.outages.handle_cut_off(now),
            (true, false) => cx.outages.handle_restored(now),
            _ => {}
        }
    }

    /// Gives up the work in flight, and with it the connection.
    pub fn abandon(&mut self, now: Nanos, cx: &mut Context) {
        if self.client.awaits_reply() && matches!(self.connection, Up { .. }) {
            cx.act(Action::Abandon { slot: self.index, has_queue: self.client.has_queue() });
        }
        self.close(Retired, now, cx);
    }

    /// Returns whether Terminate is sent, after which the server should close the connection.
    pub fn say_goodbye(&mut self, now: Nanos, cx: &mut Context) -> bool {
        let is_idle = matches!(self.connection, Up { .. }) && !self.client.awaits_reply();
        if is_idle {
            self.connection = Leaving;
            cx.act(Action::Terminate(self.index));
        } else {
            self.close(Retired, now, cx);
        }
        is_idle
    }

    pub fn retire_if_up(&mut self, now: Nanos, cx: &mut Context) {
        if let Up { .. } | Leaving = self.connection {
            self.close(Retired, now, cx);
        }
    }

    /// Ends the connection, and with it any transactions in flight.
    fn close(&mut self, next: ConnectionStatus, now: Nanos, cx: &mut Context) {
        if next == Retired {
            self.mark_cut_off(false, now, cx);
        }
        cx.out.clear();
        if let Up { .. } | Dialling { .. } | Leaving = std::mem::replace(&mut self.connection, next)
        {
            cx.act(Action::Close(self.index));
        }
        self.client.handle_closed(now, &mut cx.host(&mut self.tally));
    }
}
