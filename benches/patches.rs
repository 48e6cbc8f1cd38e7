//! From a patch to an answer, on PostgreSQL's own source: whether `compare` finds what the patches
//! in `benches/patches/` do, and names the cause.
//!
//!     cargo bench --bench patches -- [PATCH[=SECS[xCOUNT]]]... [--OPTION=VALUE]...
//!
//! `cpu=20x5` makes five comparisons with `-T 20`. Options are passed on to rawbench. The first run
//! gets the source from Debian's source package, and builds it. All three take about half an hour.

mod common;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use common::RAWBENCH;
use common::support::{Program, cache_dir};
use common::targets::{self, Finding, Goal};
use rawbench::record::{ComparePoint, Conclusion, Estimate, MovedFigure, Record, ResultFile};

const PATCHES_DIR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/patches");
const DEADLINE: Duration = Duration::from_secs(3600);

/// What the comparison should show, and whether it does.
type Expectation = (&'static str, fn(&ComparePoint) -> bool);

#[derive(Clone, Copy)]
struct Case {
    /// Of the patch.
    name: &'static str,
    options: &'static str,
    seconds: u32,
    tries: u32,
    expectations: &'static [Expectation],
}

const CASES: [Case; 3] = [
    Case {
        name: "cpu",
        // With the default margin, a loss of just under 1% would rightly count as none.
        options: "-c 1 --profile --margin 0.5%",
        seconds: 60,
        tries: 10,
        expectations: &[("is slower", is_slower), ("names PlantedWork first", names_the_function)],
    },
    Case {
        name: "lock",
        options: "-c 32",
        seconds: 30,
        tries: 5,
        expectations: &[("is slower", is_slower), ("names LWLock:SyncScan", names_the_lock)],
    },
    Case {
        name: "comment",
        options: "-c 1",
        seconds: 60,
        tries: 5,
        expectations: &[("is the same", |at| at.comparisons[0].conclusion == Conclusion::Same)],
    },
];

fn is_slower(point: &ComparePoint) -> bool {
    point.comparisons[0].conclusion == Conclusion::Slower
}

fn names_the_function(point: &ComparePoint) -> bool {
    let first = point.sides[1].run.profile.as_ref().and_then(|it| it.differences.first());
    first.is_some_and(|function| function.name == "PlantedWork")
}

fn names_the_lock(point: &ComparePoint) -> bool {
    let figure = format!("{}LWLock:SyncScan", MovedFigure::WAIT_PREFIX);
    point.comparisons[0].causes.iter().any(|cause| cause.figure == figure)
}

impl Case {
    /// From `NAME[=SECS[xCOUNT]]`.
    fn parse(argument: &str) -> Self {
        let mut parts = argument.split(['=', 'x']);
        let name = parts.next().unwrap();
        let case = CASES.iter().find(|case| case.name == name).expect("cpu, lock or comment");
        let mut number = |default| parts.next().map_or(default, |it| it.parse().expect("a number"));
        Self { seconds: number(case.seconds), tries: number(case.tries), ..*case }
    }

    fn compare(&self, source: &Path, options: &[String]) -> ComparePoint {
        let Self { name, seconds, .. } = self;
        let patch = format!("{name}.patch");
        let began = Instant::now();
        let output = Program::new(RAWBENCH)
            .args(["compare", "-S", "-T", &seconds.to_string(), "--source"])
            .arg(source)
            .args(self.options.split(' '))
            .args(["--variant", "base=", "--variant", &format!("patched=--patch {patch}")])
            .args(options)
            .file(&patch, std::fs::read(Path::new(PATCHES_DIR).join(&patch)).unwrap())
            // The program gets a home of its own, in which no build would last.
            .env("RAWBENCH_CACHE_DIR", cache_dir())
            .deadline(DEADLINE)
            .json()
            .run();
        let file: ResultFile = serde_json::from_value(output.assert_success().json()).unwrap();
        let Record::Compare(mut compare) = file.record else { panic!("{output}") };
        let point = compare.points.remove(0);
        let comparison = &point.comparisons[0];
        let Estimate { change, low, high } = comparison.tps;
        let [change, low, high] = [change, low, high].map(|share| 100.0 * share);
        let (conclusion, took_s) = (comparison.conclusion, began.elapsed().as_secs());
        println!("{name}: {change:+.2}% ({low:+.2}% to {high:+.2}%), {conclusion}, in {took_s} s");
        if !self.expectations.iter().all(|(_, holds)| holds(&point)) {
            println!("{}", output.stdout);
        }
        point
    }

    fn findings(&self, source: &Path, options: &[String]) -> Vec<Finding> {
        let Self { name, seconds, tries, .. } = *self;
        let points = Vec::from_iter((0..tries).map(|_| self.compare(source, options)));
        let finding = |(what, holds): &Expectation| {
            let share = points.iter().filter(|it| holds(it)).count() as f64 / f64::from(tries);
            let what = format!("{name}.patch {what}, share of {tries} tries with -T {seconds}");
            Finding::new(what, share, Goal::AtLeast { goal: 0.9, accepted: 0.9 })
        };
        self.expectations.iter().map(finding).collect()
    }
}

fn postgres_source() -> PathBuf {
    let dir = cache_dir().join("postgres-source");
    let status = Command::new(Path::new(PATCHES_DIR).join("get-source")).arg(&dir).status();
    assert!(status.unwrap().success(), "could not get PostgreSQL's source");
    dir
}

fn main() -> ExitCode {
    let (options, names): (Vec<_>, Vec<_>) =
        common::arguments().into_iter().partition(|it| it.starts_with('-'));
    let cases = match names.is_empty() {
        true => CASES.to_vec(),
        false => names.iter().map(|name| Case::parse(name)).collect(),
    };
    let source = postgres_source();
    targets::judge(&Vec::from_iter(cases.iter().flat_map(|case| case.findings(&source, &options))))
}
