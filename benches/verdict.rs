//! The verdict in situations whose answer is known by construction, its bound against what another
//! client really gains, and the cost of observing.
//!
//!     cargo bench --bench verdict -- [FILTER] [REPEATS] [--save=DIR] [--turns=SECS]
//!
//! FILTER keeps the rows whose name contains one of its comma-separated parts; the cost is the
//! row `cost`. `--save` keeps each row's last result file. `--turns` is the longest that a
//! row's experiment may take, and 0 leaves that out. Rows with a quota need the right to make a cgroup.

mod common;

use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{fs, thread};

use common::number_after;
use common::situations::{Answer, Arrangement, SITUATIONS, Situation, Testbed};
use common::support::{Program, eventually};
use common::targets::Goal::{AtLeast, AtMost};
use common::targets::{Finding, judge};
use rawbench::analysis::kept_schedule;
use rawbench::plan::Wait;
use rawbench::record::ClientBound::{self, No, Partly, Unknown, Yes};
use rawbench::record::{Estimate, Record, ResultFile, Run, Software, Verdict};

const ANSWERS: [ClientBound; 4] = [Yes, Partly, No, Unknown];
/// By how much a measured gain may exceed a bound, in percent of the tps.
const EXCESS_MAX: f64 = 0.5;
/// The length of the experiment that shows how long one must be to resolve that.
const PILOT_S: u64 = 20;

struct Options<'a> {
    filter: &'a str,
    repeats: usize,
    save: Option<&'a str>,
    turns_s: u64,
}

impl Options<'_> {
    fn chooses(&self, name: &str) -> bool {
        self.filter.split(',').any(|part| name.contains(part))
    }
}

struct Expected {
    answer: Answer,
    cause: &'static str,
}

/// How often the verdict was right, how often it was falsely `yes` or `no`, and whether its lowest
/// bound covers the gain.
fn run_row(name: &str, row: &Arrangement, expected: &Expected, options: &Options) -> Vec<Finding> {
    let (mut answers, mut right, mut bounds, mut last) = (Vec::new(), 0, Vec::new(), None);
    for _ in 0..options.repeats {
        let result = row.client.program(&[]).args(["-T", "2"]).json().run().assert_success().json();
        if let Some(dir) = options.save {
            fs::write(format!("{dir}/{name}.json"), format!("{result}\n")).unwrap();
        }
        let names_cause = result["verdict"].to_string().contains(expected.cause);
        let run: &Run = last.insert(serde_json::from_value(result).unwrap());
        let verdict = &run.verdict;
        answers.push(verdict.client_bound);
        bounds.extend(verdict.client_cost_at_most.map(|cost| cost / (1.0 - cost)));
        match expected.answer {
            Answer::Is(answer) if answer == verdict.client_bound && names_cause => right += 1,
            Answer::IsNot(wrong) if wrong != verdict.client_bound && names_cause => right += 1,
            _ => eprintln!("{name}: {verdict:?}"),
        }
    }
    let is_false = |given: &&ClientBound| match expected.answer {
        Answer::Is(answer) => [Yes, No].contains(given) && **given != answer,
        Answer::IsNot(wrong) => **given == wrong,
    };
    let false_answers = answers.iter().filter(is_false).count() as f64;
    let bound = bounds.into_iter().reduce(f64::min).unwrap_or(f64::INFINITY);
    // No client can send more than the schedule holds, so that bound needs no experiment.
    let gain = last
        .filter(|run| options.turns_s > 0 && bound.is_finite() && !kept_schedule(run))
        .map(|run| sharp_gain(row, &run, options.turns_s));
    let tally =
        ANSWERS.map(|answer| answers.iter().filter(|it| **it == answer).count().to_string());
    println!(
        "| {name} | {} | {} | {} |",
        tally.join(" | "),
        if bound.is_finite() { format!("{:.2}%", 100.0 * bound) } else { "none".into() },
        gain.as_ref().map(describe).unwrap_or_default(),
    );
    let mut findings = vec![Finding::new(
        format!("{name}: false `yes` or `no`"),
        false_answers,
        AtMost { goal: 0.0, accepted: 0.0 },
    )];
    let goal = AtLeast { goal: 0.9, accepted: 0.9 };
    let share = f64::from(right) / options.repeats as f64;
    let what = match expected.answer {
        Answer::Is(_) => "share with the right answer and cause",
        Answer::IsNot(_) => "share with the right cause",
    };
    findings.push(Finding::new(format!("{name}: {what}"), share, goal));
    if let Some(Gain { tps, .. }) = gain {
        let excess = |change: f64| 100.0 * (change - bound);
        findings.push(Finding {
            what: format!("{name}: gain beyond the bound, %"),
            value: excess(tps.change),
            interval: Some((excess(tps.low), excess(tps.high))),
            goal: AtMost { goal: EXCESS_MAX, accepted: EXCESS_MAX },
        });
    }
    findings
}

/// What a client that waits in another way gained.
struct Gain {
    wait: String,
    tps: Estimate,
}

fn describe(Gain { wait, tps }: &Gain) -> String {
    let [change, low, high] = [tps.change, tps.low, tps.high].map(|it| 100.0 * it);
    format!("{change:+.2}% ({low:+.2}% to {high:+.2}%), {wait}")
}

/// A bound that the verdict prints needs an interval no wider than the excess that is allowed. Only
/// the width of the pilot's interval decides whether a longer experiment replaces it.
fn sharp_gain(row: &Arrangement, run: &Run, longest_s: u64) -> Gain {
    let pilot = best_gain(row, run, PILOT_S.min(longest_s));
    let half_width = 100.0 * (pilot.tps.high - pilot.tps.low) / 2.0;
    let needed_s = ((PILOT_S as f64 * (half_width / EXCESS_MAX).powi(2)) as u64).min(longest_s);
    let is_printed = run.verdict.client_cost_at_most < Some(Verdict::NEGLIGIBLE_COST);
    if is_printed && needed_s > PILOT_S { best_gain(row, run, needed_s) } else { pilot }
}

/// `run` is one that the verdict judged.
fn best_gain(row: &Arrangement, run: &Run, seconds: u64) -> Gain {
    let record = |program: Program| {
        let program = program.args(["--warmup", "0.1", "-T", &seconds.to_string()]);
        let program = program.deadline(Duration::from_secs(120 + 2 * seconds));
        let result = program.json().run().assert_success().json();
        serde_json::from_value::<ResultFile>(result).unwrap().record
    };
    let own = run.client.wait.unwrap();
    let has_backends =
        run.server.software == Software::Postgres && run.observation.backends.is_some();
    if row.free == row.client && has_backends && run.plan.load.rate.is_none() {
        // In `prove`, a sleeping and a spinning client take turns on the same connections, which
        // leaves out the luck of each backend.
        let sleeping = if own == Wait::Spin { Wait::Batch } else { own }.to_string();
        let prove = row.client.program(&["prove"]).args(["--wait", &sleeping]);
        let Record::Prove(prove) = record(prove) else { panic!("not a proof") };
        let tps = prove.spinning.expect("the client has a CPU of its own").tps;
        let [change, low, high] = [tps.change, tps.high, tps.low].map(|it| 1.0 / (1.0 + it) - 1.0);
        return match own {
            Wait::Spin => Gain { wait: sleeping, tps: Estimate { change, low, high } },
            _ => Gain { wait: Wait::Spin.to_string(), tps },
        };
    }
    let baseline = ["--method", "slices", "--variant", &format!("own=--wait {own}")];
    let mut compare = row.client.program(&["compare"]).args(baseline);
    for wait in [Wait::Spin, Wait::Batch].into_iter().filter(|&wait| wait != own) {
        compare = row.free.add_as_variant(compare, &wait.to_string(), &format!("--wait {wait}"));
    }
    let Record::Compare(mut compare) = record(compare) else { panic!("not a comparison") };
    let gains = compare.points.remove(0).comparisons.into_iter();
    let best = gains.max_by(|a, b| a.tps.change.total_cmp(&b.tps.change)).unwrap();
    Gain { wait: best.variant, tps: best.tps }
}

/// The CPU time of the threads that are not loops, which includes their ordinary work, and of the
/// observer's backend.
fn cost_of_observing(testbed: &Testbed, clients: u32) -> [Finding; 2] {
    let client = testbed.client(&format!("-S -c {clients} -T 7")).program(&[]).spawn();
    let find = "select pid from pg_stat_activity where application_name = 'rawbench observer'";
    let backend = eventually("the observer", || testbed.db.rows(find).concat().pop());
    let cpu_ns = |task: &Path| {
        number_after(&fs::read_to_string(task.join("schedstat")).unwrap(), "").unwrap()
    };
    let read = || {
        let tasks = fs::read_dir(format!("/proc/{}/task", client.pid())).unwrap();
        let others = tasks
            .map(|task| task.unwrap().path())
            .filter(|task| !fs::read_to_string(task.join("comm")).unwrap().starts_with("loop"));
        [others.map(|task| cpu_ns(&task)).sum(), cpu_ns(&Path::new("/proc").join(&backend))]
    };
    thread::sleep(Duration::from_millis(1500));
    let (began, before) = (Instant::now(), read());
    thread::sleep(Duration::from_secs(5));
    let (after, wall_ns) = (read(), began.elapsed().as_nanos() as f64);
    client.wait().assert_success();
    let [ours, theirs] = [0, 1].map(|side| (after[side] - before[side]) / wall_ns);
    [("client", ours, 0.8), ("server", theirs, 1.0)].map(|(side, share, accepted)| {
        let what = format!("observing {clients} connections: % of a CPU in the {side}");
        Finding::new(what, 100.0 * share, AtMost { goal: 1.0, accepted })
    })
}

fn main() -> ExitCode {
    let arguments = common::arguments();
    let mut options = Options { filter: "", repeats: 10, save: None, turns_s: 240 };
    for argument in &arguments {
        match (argument.parse(), argument.split_once('=')) {
            (Ok(count), _) => options.repeats = count,
            (_, Some(("--save", dir))) => options.save = Some(dir),
            (_, Some(("--turns", seconds))) => options.turns_s = seconds.parse().unwrap(),
            _ => options.filter = argument,
        }
    }
    let testbed = Testbed::start();
    let answers = ANSWERS.map(|answer| answer.to_string()).join(" | ");
    println!("| Row | {answers} | Lowest bound on the gain | Measured gain |");
    println!("{}|", "|---".repeat(7));
    let (mut findings, mut all_arranged) = (Vec::new(), true);
    for &Situation { name, answer, cause, arrange, .. } in SITUATIONS {
        if options.chooses(name) {
            match arrange(&testbed) {
                Ok(row) => {
                    findings.extend(run_row(name, &row, &Expected { answer, cause }, &options))
                }
                Err(error) => {
                    eprintln!("{name}: {error}");
                    all_arranged = false;
                }
            }
        }
    }
    for (clients, wait) in
        [1, 8, 32].into_iter().flat_map(|c| ["block", "spin", "batch"].map(|w| (c, w)))
    {
        let name = format!("select-{clients}-{wait}");
        if options.chooses(&name) {
            let row = testbed.client(&format!("-S -c {clients} --wait {wait}")).alone();
            let expected = Expected { answer: Answer::IsNot(Yes), cause: "" };
            findings.extend(run_row(&name, &row, &expected, &options));
        }
    }
    if options.chooses("cost") {
        findings
            .extend([8, 128].into_iter().flat_map(|clients| cost_of_observing(&testbed, clients)));
    }
    let exit = judge(&findings);
    if all_arranged { exit } else { ExitCode::FAILURE }
}
