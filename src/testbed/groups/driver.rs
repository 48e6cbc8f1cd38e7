//! Each group has a thread that controls its engine, so a slow group delays no other. The calling
//! thread joins their intervals for the watchers.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Barrier, OnceLock};
use std::thread;
use std::time::Instant;

use super::member::Member;
use super::steps::{Joint, News, Steps};
use crate::caller::Caller;
use crate::engine::{EngineError, Measurement, Watcher, is_warm};
use crate::interrupt::CHECK_PERIOD;
use crate::plan::{Length, Span};
use crate::record::{Distribution, Interval, Phase};
use crate::testbed::{Group, Turn};
use crate::time::{self, Nanos};

/// Makes one turn of load. The watchers see the total, as if one group had made it.
pub fn drive(
    groups: &mut [Group],
    members: &[Member],
    turn: &Turn,
    watchers: &mut [&mut dyn Watcher],
    caller: &Caller,
) -> Result<(Vec<Measurement>, Joint), EngineError> {
    let spans = Vec::from_iter(members.iter().map(|member| member.span_in(turn)));
    // Where every span begins and ends on a tick, no interval lies across either.
    let fits_ticks = members.iter().zip(&spans).all(|(member, span)| member.span == *span);
    let moments = spans.iter().flat_map(|span| [span.from].into_iter().chain(span.until));
    let tick = moments.fold(turn.tick, common_divisor);
    let has_periods = fits_ticks && tick >= Span::GRAIN;
    let turn = &Turn { tick: if has_periods { tick } else { turn.tick }, ..turn.clone() };

    let (cues, start) = (&Cues::default(), &Barrier::new(groups.len() + 1));
    let (sender, news) = mpsc::channel();
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for (index, (group, member)) in groups.iter_mut().zip(members).enumerate() {
            let (own, from) = (member.turn_in(turn), spans[index].from);
            let mut relay = Relay { index, sender: sender.clone(), cues, warmed_for: Nanos::ZERO };
            threads.push(scope.spawn(move || {
                start.wait();
                let is_due = own.length != Length::Time(Nanos::ZERO) && cues.wait(from, caller);
                let length = if is_due { own.length } else { Length::Time(Nanos::ZERO) };
                let load = group.drive(&Turn { length, ..own }, &mut [&mut relay]);
                let is_fatal = |load: &Measurement| {
                    group.plan().load.exit_on_abort && load.ending.aborted_clients > 0
                };
                if load.as_ref().map_or(true, is_fatal) {
                    cues.is_over.store(true, Ordering::Relaxed);
                }
                load
            }));
        }
        drop(sender);
        let names = members.iter().map(|member| member.name.clone());
        let mut steps = Steps::new(names.zip(spans.iter().copied()), turn, has_periods);
        start.wait();
        follow(&news, &mut steps, cues, watchers);
        let loads = threads.into_iter().map(|it| it.join().unwrap_or_else(|it| resume_unwind(it)));
        let loads = Vec::from_iter(loads).into_iter().collect::<Result<_, _>>()?;
        Ok((loads, steps.finish()))
    })
}

fn common_divisor(one: Nanos, other: Nanos) -> Nanos {
    if other == Nanos::ZERO { one } else { common_divisor(other, Nanos(one.0 % other.0)) }
}

/// Returns when every group has finished.
fn follow(
    news: &Receiver<(usize, News)>,
    steps: &mut Steps,
    cues: &Cues,
    watchers: &mut [&mut dyn Watcher],
) {
    let mut announced = None;
    let mut enter = |reached: Phase, watchers: &mut [&mut dyn Watcher]| {
        for phase in [Phase::Warmup, Phase::Measure, Phase::Drain] {
            if announced < Some(phase) && phase <= reached {
                announced = Some(phase);
                for it in watchers.iter_mut() {
                    it.on_phase(phase, time::since_epoch());
                }
            }
        }
    };
    loop {
        if steps.phase() >= Phase::Measure {
            cues.opening.get_or_init(Instant::now);
        }
        while let Some(step) = steps.take(cues.in_window()) {
            let mut interval = step.to_interval(Nanos::ZERO);
            enter(step.phase, watchers);
            for it in watchers.iter_mut() {
                it.on_interval(&mut interval, &step.latency);
            }
            if step.phase == Phase::Warmup && is_warm(watchers) {
                // The groups go on for one more interval, so that all of them learn of it in time.
                cues.warm_after.get_or_init(|| step.to);
            }
            steps.keep(step, interval);
        }
        enter(steps.phase(), watchers);
        if watchers.iter().any(|watcher| watcher.has_seen_enough()) {
            cues.is_over.store(true, Ordering::Relaxed);
        }
        match news.recv_timeout(CHECK_PERIOD) {
            Ok((index, news)) => steps.add(index, news, cues.in_window()),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

/// What the calling thread tells the groups.
#[derive(Default)]
struct Cues {
    /// When the window opened.
    opening: OnceLock<Instant>,
    /// An automatic warm-up ends with the first interval that reaches beyond this.
    warm_after: OnceLock<Nanos>,
    is_over: AtomicBool,
}

impl Cues {
    /// How long the window has been open.
    fn in_window(&self) -> Nanos {
        self.opening.get().map(|opening| opening.elapsed().into()).unwrap_or_default()
    }

    /// Until this long after the window's opening. False if the load has ended before that.
    fn wait(&self, from: Nanos, caller: &Caller) -> bool {
        loop {
            let left = from - self.in_window();
            if left == Nanos::ZERO {
                return true;
            } else if self.is_over.load(Ordering::Relaxed) || caller.check_interrupt().is_err() {
                return false;
            }
            thread::sleep(CHECK_PERIOD.min(left.into()));
        }
    }
}

/// The watcher of one group's engine.
struct Relay<'a> {
    index: usize,
    sender: Sender<(usize, News)>,
    cues: &'a Cues,
    warmed_for: Nanos,
}

impl Relay<'_> {
    fn send(&self, news: News) {
        // The calling thread listens until every relay is gone.
        let _ = self.sender.send((self.index, news));
    }
}

impl Watcher for Relay<'_> {
    fn on_phase(&mut self, phase: Phase, _since_epoch: Nanos) {
        self.send(News::Phase(phase));
    }

    fn on_interval(&mut self, interval: &mut Interval, latency: &Distribution) {
        self.warmed_for = interval.end_ns();
        self.send(News::Interval((interval.clone(), latency.clone()).into()));
    }

    /// This overrules the group's own observer, so that all windows open together.
    fn is_warm(&self) -> Option<bool> {
        Some(self.cues.warm_after.get().is_some_and(|&end| self.warmed_for > end))
    }

    fn has_seen_enough(&self) -> bool {
        self.cues.is_over.load(Ordering::Relaxed)
    }
}

impl Drop for Relay<'_> {
    fn drop(&mut self) {
        self.send(News::Finished);
    }
}
