//! Showing how far an experiment has come.

use std::fmt::Display;
use std::time::Instant;

use crate::caller::{Caller, Event};
use crate::record::Point;
use crate::time::Nanos;

#[derive(Debug, Default)]
pub struct ExperimentProgress {
    caller: Caller,
    /// `None` while a search decides.
    points: Option<usize>,
    finished: usize,
    /// The start of the status line.
    place: String,
    /// When the first round's work began. What is left is judged by the pace since then.
    paced_from: Option<Instant>,
    has_estimated: bool,
}

impl ExperimentProgress {
    pub fn announce(points: Option<usize>, measured: Nanos, caller: &Caller) -> Self {
        let measured = length(measured.as_secs_f64());
        caller.note(match points {
            Some(1) => format!("measuring for {measured}, and connecting and warming up besides"),
            Some(points) => format!("measuring {points} points for {measured} each"),
            None => format!("searching, {measured} a point"),
        });
        Self { caller: caller.clone(), points, ..Self::default() }
    }

    /// Before each round, counted from 0.
    pub fn round(&mut self, point: Point, round: u32, rounds: u32) {
        self.place = self.name(point);
        if rounds > 1 {
            self.place += &format!(", round {} of {rounds}", round + 1);
        }
        let done = self.finished as f64 + f64::from(round) / f64::from(rounds);
        let elapsed = self.paced_from.get_or_insert_with(Instant::now).elapsed().as_secs_f64();
        if let Some(points) = self.points.filter(|_| done > 0.0) {
            let left = length(elapsed / done * (points as f64 - done));
            self.place += &format!(", about {left} left");
            if !std::mem::replace(&mut self.has_estimated, true) {
                self.line(format_args!("at the pace of the first round, expect about {left} more"));
            }
        }
        self.caller.emit(Event::Status(self.place.clone()));
    }

    /// The servers have been made, which happens only once.
    pub fn restart_pace(&mut self) {
        if !self.has_estimated {
            self.paced_from = Some(Instant::now());
        }
    }

    pub fn warming(&self, spent: Nanos) {
        if spent >= Nanos::secs(1) {
            let text = format!("{}, warming up for {:.0} s", self.place, spent.as_secs_f64());
            self.caller.emit(Event::Status(text));
        }
    }

    pub fn finish_point(&mut self, point: Point, result: impl Display) {
        self.line(format_args!("{}: {result}", self.name(point)));
        self.finished += 1;
    }

    pub fn line(&mut self, text: impl Display) {
        self.caller.note(text.to_string());
    }

    fn name(&self, point: Point) -> String {
        let of = self.points.map(|points| format!(" of {points}")).unwrap_or_default();
        format!("point {}{of} ({point})", self.finished + 1)
    }
}

fn length(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{seconds:.1} s"),
        ..120.0 => format!("{seconds:.0} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}
