//! Warnings about the conditions of a run, which make its figures mean less than they seem to.

use crate::plan::{PinBackends, Warmup};
use crate::record::{Phase, Run, Warning, WarningCode};
use crate::time::Nanos;

type Rule = fn(&Run) -> Option<String>;

/// Each with the code of its warning.
pub const RULES: [(WarningCode, Rule); 6] = [
    (WarningCode::EmptyResults, empty_results),
    (WarningCode::Assertions, assertions),
    (WarningCode::WarmupCapped, warmup_capped),
    (WarningCode::BackendsNotPinned, backends_not_pinned),
    (WarningCode::LoopsCoverServer, loops_cover_server),
    (WarningCode::DuringFailed, during_failed),
];

pub fn warnings(run: &Run) -> impl Iterator<Item = Warning> {
    RULES.into_iter().filter_map(|(code, rule)| Some(Warning::new(code, rule(run)?)))
}

fn empty_results(run: &Run) -> Option<String> {
    const STATEMENTS_MIN: u64 = 20;
    let (statements, empty) = (run.rows.statements, run.rows.empty);
    (statements >= STATEMENTS_MIN && empty > statements / 2).then(|| {
        format!(
            "{:.0}% of the statements found no rows, which is less work than finding one; check \
             that the scale (-s, here {}) matches the tables",
            100.0 * empty as f64 / statements as f64,
            run.plan.layout.scale
        )
    })
}

fn assertions(run: &Run) -> Option<String> {
    run.observation.server.as_ref()?.assertions.then(|| {
        "the server was built with assertions, which slow it unevenly; measure a build without \
         --enable-cassert"
            .into()
    })
}

fn warmup_capped(run: &Run) -> Option<String> {
    let Warmup::Auto(cap) = run.plan.warmup else { return None };
    let opened: Nanos = run.series.iter().find(|step| step.phase == Phase::Measure)?.start_ns;
    (opened >= cap).then(|| super::warmup_capped(cap).text)
}

fn backends_not_pinned(run: &Run) -> Option<String> {
    let obstacle = run.observation.placement.as_ref()?.obstacle.as_ref()?;
    Some(format!("the backends were not pinned: {obstacle}"))
}

fn loops_cover_server(run: &Run) -> Option<String> {
    let seen = &run.observation;
    let on_purpose = seen.placement.as_ref().is_some_and(|it| it.asked == PinBackends::Together);
    let server_cpus = match &seen.backends {
        _ if on_purpose || run.server.is_null() => return None,
        Some(backends) => backends.cpus.clone(),
        None if run.server.local => (0..seen.client_machine.as_ref()?.cpus?.min(1 << 16)).collect(),
        None => return None,
    };
    let has_loop = |&cpu: &usize| run.client.loops.iter().any(|figures| figures.cpu == Some(cpu));
    (!server_cpus.is_empty() && server_cpus.iter().all(has_loop)).then(|| {
        "pinned loops cover every CPU that the local server can use, so they take time from it; \
         leave it some, with fewer --cores or other --cpus"
            .into()
    })
}

fn during_failed(run: &Run) -> Option<String> {
    Some(format!("the command of --during {}", run.observation.during_failure.as_ref()?))
}
