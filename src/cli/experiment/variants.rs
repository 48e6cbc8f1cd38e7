//! `--variant NAME=OPTIONS`.

use anyhow::{Context, Result, bail, ensure};

use super::given::{Given, SCRIPTS};
use crate::cli::validate::single;
use crate::experiment::{Grid, OwnLoad, SidePlan};
use crate::plan::RunPlan;

/// At least two sides, not all of one name.
pub fn plan(shared: &Given, grid: &Grid, specs: &[String]) -> Result<Vec<SidePlan>> {
    // Read once, as a script may come from standard input.
    let scripts = shared.options()?.bench.scripts.load()?;
    let shared = shared.without(SCRIPTS);
    let mut sides: Vec<SidePlan> = Vec::new();
    for spec in specs {
        let (name, options) = split(spec)?;
        let side = || {
            let given = Given::of_variant(options)?;
            let mut run: RunPlan = shared.overlaid(&given).plan()?;
            if !given.has(SCRIPTS) {
                run.scripts = scripts.clone();
            }
            run.load.seed = sides.first().map_or(run.load.seed, |first| first.run.load.seed);
            let own = own_load(&given, grid)?;
            anyhow::Ok(SidePlan { name: name.into(), options: given.shown(), run, own })
        };
        sides.push(side().with_context(|| format!("variant {name}"))?);
    }
    ensure!(
        sides.iter().any(|side| side.name != sides[0].name),
        "compare needs two variants with different names, such as --variant 'old=-f old.sql' \
         --variant 'new=-f new.sql'"
    );
    Ok(sides)
}

/// Without its name, a variant's text up to the first `=` is options, and may hold a password.
fn split(spec: &str) -> Result<(&str, &str)> {
    let looks_like_options = |name: &str| {
        name.starts_with("--")
            || name.starts_with('-') && name.contains(' ')
            || name.contains("://")
    };
    match spec.split_once('=').map(|(name, options)| (name.trim(), options)) {
        Some((name, _)) if name.contains(char::is_control) => {
            bail!("a variant's name cannot hold control characters")
        }
        Some((name, options)) if !name.is_empty() && !looks_like_options(name) => {
            Ok((name, options))
        }
        _ => bail!("--variant takes NAME=OPTIONS, such as 'new=-f new.sql', or 'base=' for none"),
    }
}

fn own_load(given: &Given, grid: &Grid) -> Result<OwnLoad> {
    let load = given.options()?.bench.load;
    let own = OwnLoad {
        clients: single(&load.client, "-c")?.map(Into::into),
        pipeline: single(&load.pipeline, "--pipeline")?.map(Into::into),
        rate: single(&load.rate, "-R")?,
    };
    for (flag, is_own, listed) in [
        ("-c", own.clients.is_some(), grid.clients.len()),
        ("--pipeline", own.pipeline.is_some(), grid.pipelines.len()),
        ("-R", own.rate.is_some(), grid.rates.len()),
    ] {
        ensure!(!is_own || listed <= 1, "its {flag} would override the list of points");
    }
    Ok(own)
}
