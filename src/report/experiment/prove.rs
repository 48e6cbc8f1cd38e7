use super::compare::{remedy, turn_taking};
use super::{closing, estimate_data, interval, percent, point_data};
use super::{server, share, span, tps, workload};
use crate::record::{Conclusion, Point, Prove, Run, Side, Unit};
use crate::report::table::{Block, Cell, Row, Table};
use crate::time::Nanos;

pub fn blocks(prove: &Prove) -> Vec<Block> {
    let run = &prove.normal.run;
    let row = |client: &str, run: &Run, change: Option<&Prove>| {
        let cpu = run.client.cpu_ns_per_transaction.map(|ns| format!("{:.1} us", ns / 1e3));
        vec![
            ("client", Cell::text(client)),
            ("CPU/tx", Cell::optional(cpu)),
            ("tps", Cell::figure(tps(run.tps))),
            ("change", Cell::optional(change.map(|prove| percent(prove.tps.change)))),
            ("95% interval", Cell::optional(change.map(|prove| interval(&prove.tps)))),
            ("conclusion", Cell::text(change.map_or(String::new(), |p| p.conclusion.to_string()))),
        ]
    };
    let rows = [row("normal", run, None), row("handicapped", &prove.handicapped.run, Some(prove))];
    let conditions = format!(
        "Workload: {}, {}, on {}. {}, each on new connections.",
        workload(run),
        Point::of_run(run),
        server(run),
        turn_taking(
            &prove.method,
            &span(prove.slice_ns),
            &span(measured_time(prove)),
            &prove.normal.rounds.len().to_string()
        ),
    );
    let mut blocks = vec![Block::Table(Table::from_iter(rows))];
    blocks.extend([meaning(prove), ceiling(prove), conditions].map(Block::Paragraph));
    blocks.extend(closing(None, &prove.warnings));
    blocks
}

fn measured_time(prove: &Prove) -> Nanos {
    Side::measured_time([&prove.normal, &prove.handicapped])
}

fn meaning(prove: &Prove) -> String {
    match prove.conclusion {
        Conclusion::Same => format!(
            "The client is not the limit: at twice the CPU per transaction, tps stays within {}.",
            share(prove.method.margin)
        ),
        Conclusion::Slower => "The client has less than twofold headroom: at twice the CPU per \
                               transaction, tps falls."
            .into(),
        Conclusion::Faster => "The client is not the limit: a slower one gets more done, as when \
                               it eases contention or keeps a CPU from sleeping."
            .into(),
        Conclusion::Inconclusive => {
            format!("Inconclusive: {}.", remedy(prove.to_settle, Unit::Round, measured_time(prove)))
        }
    }
}

fn ceiling(prove: &Prove) -> String {
    match prove.ceiling_tps {
        Some(ceiling) => format!(
            "Ceiling: on the null server this client reaches {} tps, {:.1} times as much.",
            tps(ceiling),
            ceiling / prove.normal.run.tps
        ),
        None => "Ceiling: unknown, as the scripts did not run on the null server.".into(),
    }
}

pub fn data_row(prove: &Prove) -> Row {
    let run = &prove.normal.run;
    let sides = vec![
        ("tps", Cell::figure(run.tps)),
        ("handicapped_tps", Cell::figure(prove.handicapped.run.tps)),
    ];
    let rest = vec![
        ("conclusion", Cell::text(prove.conclusion)),
        ("ceiling_tps", Cell::optional(prove.ceiling_tps)),
        ("client_bound", Cell::text(run.verdict.client_bound)),
    ];
    [point_data(&Point::of_run(run)), sides, estimate_data(&prove.tps), rest].concat()
}
