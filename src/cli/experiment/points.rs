//! The options that take lists in an experiment.

use std::num::NonZeroU32;

use anyhow::{Result, bail, ensure};

use crate::cli::options::{LoadOptions, RunOptions};
use crate::cli::values::{self, List, Rates};
use crate::experiment::{Grid, OwnLoad};
use crate::plan::RunPlan;

const POINTS_MAX: usize = 10_000;

/// In `sweep`, `auto` is the empty list: its values are still to be found.
pub fn depths_or_auto(text: &str) -> Result<List<NonZeroU32>, String> {
    if text == "auto" { Ok(List(Vec::new())) } else { values::list(text, values::depth) }
}

/// The values that were given for each, in ascending order.
struct Lists {
    clients: Vec<u32>,
    pipelines: Vec<u32>,
    rates: Vec<f64>,
}

impl Lists {
    fn of(load: &LoadOptions) -> Result<Self> {
        let counts = |list: &Option<List<NonZeroU32>>| {
            list.iter().flat_map(|list| &list.0).map(|count| count.get()).collect()
        };
        Ok(Self {
            clients: ascending(counts(&load.client), "-c")?,
            pipelines: ascending(counts(&load.pipeline), "--pipeline")?,
            rates: ascending(rates(load)?, "-R")?,
        })
    }
}

fn rates(load: &LoadOptions) -> Result<Vec<f64>> {
    match &load.rate {
        None => Ok(Vec::new()),
        Some(Rates::Constant(rates)) => Ok(rates.0.clone()),
        Some(Rates::Stages(_)) => {
            bail!("stages in -R are for one run; an experiment takes a list of rates")
        }
        Some(Rates::Auto) => bail!("-R auto searches for a rate, which `rawbench sweep` does"),
    }
}

fn ascending<T: Copy + Into<f64>>(mut values: Vec<T>, flag: &str) -> Result<Vec<T>> {
    values.sort_by(|&a, &b| a.into().total_cmp(&b.into()));
    let repeats = values.windows(2).any(|pair| pair[0].into() == pair[1].into());
    ensure!(!repeats, "{flag} lists a value twice");
    Ok(values)
}

pub fn grid(load: &LoadOptions) -> Result<Grid> {
    let Lists { clients, pipelines, rates } = Lists::of(load)?;
    let or_one = |values: Vec<u32>| if values.is_empty() { vec![1] } else { values };
    let grid = Grid { clients: or_one(clients), pipelines: or_one(pipelines), rates };
    let points = grid.clients.len() * grid.pipelines.len() * grid.rates.len().max(1);
    ensure!(points <= POINTS_MAX, "the lists make {points} points; the most is {POINTS_MAX}");
    Ok(grid)
}

/// From a variant's own options.
pub fn own_load(load: &LoadOptions, grid: &Grid) -> Result<OwnLoad> {
    fn own<T: Copy>(values: &[T], flag: &str, listed: usize) -> Result<Option<T>> {
        ensure!(values.len() <= 1, "{flag} takes one value here; give a list outside --variant");
        ensure!(values.is_empty() || listed <= 1, "its {flag} would override the list of points");
        Ok(values.first().copied())
    }
    let lists = Lists::of(load)?;
    Ok(OwnLoad {
        clients: own(&lists.clients, "-c", grid.clients.len())?,
        pipeline: own(&lists.pipelines, "--pipeline", grid.pipelines.len())?,
        rate: own(&lists.rates, "-R", grid.rates.len())?,
    })
}

/// Each point fills in what the lists hold.
pub fn plan_without_lists(mut options: RunOptions) -> Result<RunPlan> {
    let load = &mut options.bench.load;
    (load.client, load.pipeline, load.rate) = (None, None, None);
    options.plan()
}
