//! `--variant NAME=OPTIONS`.

use anyhow::{Context, Result, bail, ensure};

use super::given::Overlay;
use super::points;
use crate::cli::options::RunOptions;
use crate::cli::scripts::ScriptOptions;
use crate::experiment::{Grid, SidePlan};

/// At least two sides, not all of one name.
pub fn plan(shared: &RunOptions, grid: &Grid, specs: &[String]) -> Result<Vec<SidePlan>> {
    // Read once, as a script may come from standard input.
    let mut shared = shared.clone();
    let scripts = std::mem::take(&mut shared.bench.scripts).load()?;
    let mut sides: Vec<SidePlan> = Vec::new();
    for spec in specs {
        let (name, options) = split(spec)?;
        let side = || {
            let overlay = Overlay::parse(options)?;
            let mut run = points::plan_without_lists(overlay.apply(&shared)?)?;
            if overlay.own.options.bench.scripts == ScriptOptions::default() {
                run.scripts = scripts.clone();
            }
            run.load.seed = sides.first().map_or(run.load.seed, |first| first.run.load.seed);
            let own = points::own_load(&overlay.own.options.bench.load, grid)?;
            let point = grid.largest();
            for (name, _) in &overlay.own.options.bench.workload.define {
                let is_varied = point.variables().any(|(each, _)| each == *name);
                ensure!(!is_varied, "its -D {name} would be overridden by --each");
            }
            let options = overlay.own.spelling.to_string();
            anyhow::Ok(SidePlan { name: name.into(), options, run, own })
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
