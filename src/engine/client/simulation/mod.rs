//! A seeded simulation of one client and a model server, joined by a link that fragments, delays
//! and breaks. `RAWBENCH_SIMULATION_SEEDS=FROM..TO` chooses the seeds.

mod audit;
mod scenario;
pub mod server;

use std::collections::BTreeMap;
use std::ops::Range;

use rawbench_protocol::backend::Fields;

use self::scenario::Scenario;
use self::server::{Ledger, ModelBackend};
use super::Disconnect;
use super::{Abort, Client, FailureKind, Host, Message, Outcome, Schedule, ShellJob, Transaction};
use crate::engine::program::Program;
use crate::record::{RowCounts, Warning};
use crate::script::{Automatic, Rng};
use crate::time::Nanos;

const DEFAULT_SEEDS: Range<u64> = 0..600;
const STEPS_MAX: usize = 1_000_000;

/// A host that writes down what it is told.
#[derive(Default)]
struct Recorder {
    now: Nanos,
    out: Vec<u8>,
    retries_end: Nanos,
    rows: RowCounts,
    /// By the order in which they began.
    ended: BTreeMap<usize, (Transaction, Outcome)>,
    begun: usize,
    retries: usize,
    aborted: bool,
}

impl Host for Recorder {
    fn now(&self) -> Nanos {
        self.now
    }

    fn out(&mut self) -> &mut Vec<u8> {
        &mut self.out
    }

    fn retries_end(&self) -> Nanos {
        self.retries_end
    }

    fn run_shell(&mut self, _: ShellJob) {
        unreachable!("no script has a shell command");
    }

    fn aborted(&mut self, _: Abort) {
        assert!(!std::mem::replace(&mut self.aborted, true), "a client aborts once");
    }

    fn begun(&mut self, transactions: usize) {
        self.begun += transactions;
    }

    fn ended(&mut self, _: u32, transaction: &Transaction, outcome: Outcome, _: Nanos) {
        let serial = transaction.schedule.lag_busy.0 as usize;
        assert!(self.ended.insert(serial, (*transaction, outcome)).is_none(), "it ended twice");
    }

    fn succeeded(&mut self, client: u32, transactions: &[Transaction], now: Nanos) {
        for transaction in transactions {
            assert_eq!(transaction.tries, 1);
            self.ended(client, transaction, Outcome::Succeeded, now);
        }
    }

    fn retrying(&mut self, _: &Transaction) {
        self.retries += 1;
    }

    fn since_epoch(&self, at: Nanos) -> Nanos {
        at
    }

    fn warn(&mut self, _: Warning) {}
    fn copied(&mut self, _: u64, _: u64) {}
    fn say(&mut self, _: Message) {}
    fn command_took(&mut self, _: u32, _: u32, _: Nanos) {}
    fn sql_error(&mut self, _: Fields<'_>) -> bool {
        false
    }

    fn rows(&mut self) -> &mut RowCounts {
        &mut self.rows
    }
}

#[derive(Debug, Clone, Copy)]
enum Happening {
    Begin,
    ServerWorks,
    BytesArrive,
    AlarmRings,
}

struct World<'a> {
    scenario: &'a Scenario,
    program: &'a Program,
    rng: fastrand::Rng,
    client: Client<'a>,
    recorder: Recorder,
    backend: ModelBackend,
    ledger: Ledger,
}

impl<'a> World<'a> {
    fn new(scenario: &'a Scenario, program: &'a Program, mut rng: fastrand::Rng) -> Self {
        let variables = program.workload.variables(Automatic::default());
        Self {
            scenario,
            program,
            client: Client::new(program, 0, variables, Rng::seeded(rng.u64(..))),
            recorder: Recorder { retries_end: scenario.retries_end, ..Recorder::default() },
            backend: ModelBackend::new(rng.fork(), 0.0, false),
            ledger: Ledger::default(),
            rng,
        }
    }

    fn run(&mut self) {
        self.connect();
        for _ in 0..STEPS_MAX {
            self.client.handle_written(self.recorder.now);
            self.backend.input.append(&mut self.recorder.out);
            self.recorder.now += Nanos(self.rng.u64(..10_000));
            if self.client.in_flight() == 0 && !self.wants_more() {
                self.disconnect();
                assert!(!self.recorder.aborted || self.scenario.may_abort(), "a needless abort");
                return audit::check(self.program, &self.recorder, &self.ledger);
            }
            let event = self.choose_event().expect("the client has stalled");
            self.handle(event);
            self.misbehave();
            assert!(self.client.in_flight() <= self.program.depth);
        }
        panic!("the client never finishes");
    }

    fn wants_more(&self) -> bool {
        self.recorder.begun < self.scenario.transactions && !self.client.is_aborted()
    }

    fn choose_event(&mut self) -> Option<Happening> {
        let events = [
            (Happening::Begin, self.wants_more() && self.client.room() > 0),
            (Happening::ServerWorks, !self.backend.input.is_empty()),
            (Happening::BytesArrive, !self.backend.output.is_empty()),
            (Happening::AlarmRings, self.client.poll_alarm() != Nanos::NEVER),
        ];
        let possible: Vec<_> = events.into_iter().filter(|&(_, possible)| possible).collect();
        self.rng.choice(possible).map(|(event, _)| event)
    }

    fn handle(&mut self, event: Happening) {
        match event {
            Happening::Begin => self.begin(),
            Happening::ServerWorks => self.let_server_work(),
            Happening::BytesArrive => {
                let most = if self.rng.bool() { 8 } else { 200 };
                self.deliver(most).unwrap();
            }
            Happening::AlarmRings => {
                self.recorder.now = self.recorder.now.max(self.client.poll_alarm());
                self.client.handle_alarm(self.recorder.now, &mut self.recorder);
            }
        }
    }

    fn begin(&mut self) {
        let (now, script) =
            (self.recorder.now, self.rng.usize(..self.program.workload.scripts.len()));
        // A closed loop leaves `lag_busy` alone, so it can carry the serial number.
        let schedule = Schedule { due: now, lag_busy: Nanos(self.recorder.begun as u64) };
        if self.rng.u8(..30) == 0 {
            return self.client.skip(script, schedule, now, &mut self.recorder);
        }
        let most = self.rng.usize(1..=self.client.room().min(8));
        let begun = self.client.begin(script, most, schedule, now, &mut self.recorder);
        assert!((1..=most).contains(&begun));
        // A batch shares one schedule, so all but its first need a number of their own.
        let batch = self.client.queue.sent_mut().rev();
        for (transaction, offset) in batch.zip((1..begun as u64).rev()) {
            transaction.schedule.lag_busy += Nanos(offset);
        }
    }

    fn let_server_work(&mut self) {
        for _ in 0..self.rng.usize(1..12) {
            self.backend.step(&mut self.ledger);
        }
    }

    fn deliver(&mut self, most: usize) -> Result<(), Disconnect> {
        let len = self.rng.usize(1..=most).min(self.backend.output.len());
        let bytes: Vec<_> = self.backend.output.drain(..len).collect();
        self.client.handle_input(&bytes, self.recorder.now, &mut self.recorder)
    }

    fn misbehave(&mut self) {
        if self.rng.u8(..100) == 0 {
            self.backend.interject();
        }
        if self.scenario.permanent_errors && self.rng.f64() < self.scenario.error_rate / 10.0 {
            self.backend.spoil_statement();
        }
        if self.rng.f64() < self.scenario.disconnect_rate {
            if self.rng.bool() {
                self.backend.send_fatal();
                self.backend.input.clear();
                let cause = std::iter::repeat_with(|| self.deliver(50)).find_map(Result::err);
                assert!(matches!(cause, Some(Disconnect::Fatal(_))), "{cause:?}");
            }
            self.disconnect();
            self.connect();
        }
    }

    fn connect(&mut self) {
        let Scenario { error_rate, permanent_errors, .. } = *self.scenario;
        self.backend = ModelBackend::new(self.rng.fork(), error_rate, permanent_errors);
        self.client.handle_connected(self.recorder.now, &mut self.recorder);
    }

    /// The server may still commit some of what it was sent.
    fn disconnect(&mut self) {
        self.let_server_work();
        self.recorder.out.clear();
        self.client.handle_closed(self.recorder.now, &mut self.recorder);
    }
}

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("RAWBENCH_SIMULATION_SEEDS") else { return DEFAULT_SEEDS };
    let (from, to) = text.split_once("..").expect("FROM..TO");
    from.parse().unwrap()..to.parse().unwrap()
}

#[test]
fn the_client_accounts_for_exactly_what_the_server_did() {
    use FailureKind::{Aborted, CutShort, Deadlock, Other, Serialization};
    let mut unseen = vec![Outcome::Succeeded, Outcome::Skipped, Outcome::Unanswered];
    unseen.extend([Serialization, Deadlock, Other, Aborted, CutShort].map(Outcome::Failed));
    for seed in seeds() {
        let mut rng = fastrand::Rng::with_seed(seed);
        let scenario = Scenario::draw(&mut rng);
        let program = scenario.program();
        let mut world = World::new(&scenario, &program, rng);
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| world.run()));
        assert!(result.is_ok(), "RAWBENCH_SIMULATION_SEEDS={seed}..{}\n{scenario:?}", seed + 1);
        unseen.retain(|&kind| world.recorder.ended.values().all(|&(_, seen)| seen != kind));
    }
    assert!(unseen.is_empty() || seeds() != DEFAULT_SEEDS, "no scenario led to {unseen:?}");
}
