//! The machines and the server's configuration, for a reader who wants to repeat the run.

use super::markup::{Html, html};
use super::widgets;
use crate::record::{Machine, Run};
use crate::report::table::{Cell, Row};

pub fn write(out: &mut Html, run: &Run) {
    let observed = &run.observation;
    let parts = run.parts.iter().map(|part| (format!("rank {}", part.rank), &part.client_machine));
    let own = [("client", &observed.client_machine), ("server", &observed.server_machine)];
    let machines = parts.chain(own.map(|(role, machine)| (role.into(), machine)));
    let rows: Vec<_> =
        machines.filter_map(|(role, machine)| Some(row(&role, machine.as_ref()?))).collect();
    if rows.is_empty() && observed.server.is_none() {
        return;
    }
    html!(out, "<details><summary>Machines and settings</summary>");
    widgets::table(out, &rows.into_iter().collect());
    if let Some(server) = &observed.server {
        html!(out, "<p>{}</p><pre>\n", server.version);
        for (name, value) in &server.settings {
            html!(out, "{} = {}\n", name, value);
        }
        html!(out, "</pre>");
    }
    for note in &observed.notes {
        html!(out, "<p class='note'>{}</p>", note);
    }
    html!(out, "</details>\n");
}

fn row(role: &str, machine: &Machine) -> Row {
    let gib = |bytes: u64| format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30));
    vec![
        ("machine", Cell::text(role)),
        ("processor", Cell::text(machine.cpu_model.as_ref().unwrap_or(&machine.architecture))),
        ("sockets", Cell::optional(machine.sockets)),
        ("cores", Cell::optional(machine.cores)),
        ("CPUs", Cell::optional(machine.cpus)),
        ("memory", Cell::optional(machine.memory_bytes.map(gib))),
        ("system", Cell::text(machine.kernel.as_deref().unwrap_or_default())),
    ]
}
