//! How many loops a run gets, and on which CPUs.

use super::SetupError;
pub use crate::engine::placement::even_share;
use crate::engine::placement::{choose_cpus, client_side, is_uneven, leaves_server_half};
use crate::plan::{Loops, PinBackends, Pinning, RunPlan, ServerPlan};
use crate::record::{Warning, WarningCode};
use crate::sys::topology::Cpu;

/// Keeps a throwaway server's backends off the cores of `--cores`, if the user has left that open
/// and half of the cores remain. It goes by the loops that were asked for, not by the clients, so
/// that all points of a sweep are placed alike.
pub fn pin_apart_by_default(plan: &mut RunPlan, allowed: &[Cpu]) {
    let Loops::Cores(count) = plan.loops else { return };
    if cfg!(target_os = "linux")
        && plan.observe.pinning == Pinning::Automatic
        && matches!(&plan.server, ServerPlan::Temp(temp) if temp.datadir.is_none())
        && plan.loads().all(|it| !it.load.connect_per_transaction)
        && plan.groups.iter().all(|it| !it.has_own_loops && !it.has_own_server)
        && leaves_server_half(allowed, count.get())
    {
        plan.observe.pinning = Pinning::Fixed(PinBackends::Apart);
    }
}

/// Those of the `allowed` CPUs that the loops may get. `is_local` says that the server was found
/// to be on this machine, which goes without saying for one that rawbench starts.
pub fn cpus_for(plan: &RunPlan, is_local: bool, allowed: Vec<Cpu>) -> Vec<Cpu> {
    let needs_own_cores = (is_local || !matches!(plan.server, ServerPlan::External(_)))
        && plan.observe.pinning != Pinning::Fixed(PinBackends::Together);
    match plan.loops {
        Loops::Cores(count)
            if needs_own_cores && !plan.groups.iter().any(|it| it.has_own_loops) =>
        {
            let clients = plan.loads().map(|it| it.load.clients.get() as usize);
            client_side(&allowed, count.get().min(clients.sum()))
        }
        _ => allowed,
    }
}

/// One entry per loop: its CPU, if it is pinned.
pub fn lay_out(
    request: &Loops,
    clients: u32,
    allowed: &[Cpu],
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Option<usize>>, SetupError> {
    let clients = clients as usize;
    let (asked, mut cpus) = match request {
        Loops::Automatic => {
            return Ok(vec![None; clients.min(usable_cpus(allowed))]);
        }
        Loops::Unpinned(count) => {
            let count = count.get().min(clients);
            warnings.extend(uneven(clients, count));
            return Ok(vec![None; count]);
        }
        Loops::Cores(count) => (count.get(), choose_cpus(allowed, count.get())),
        Loops::Cpus(listed) => {
            let usable = |number: &usize| allowed.iter().any(|cpu| cpu.number == *number);
            (listed.len(), listed.iter().copied().filter(usable).collect())
        }
    };
    if cpus.is_empty() {
        return Err(SetupError::NoCpu { allowed: allowed.iter().map(|cpu| cpu.number).collect() });
    }
    if cpus.len().min(clients) < asked {
        let (code, limit) = match clients <= cpus.len() {
            true => (
                WarningCode::FewerClientsThanLoops,
                format!("a loop needs a client and -c is {clients}"),
            ),
            false => (
                WarningCode::FewerCpusThanLoops,
                format!("this process may use only {} such CPUs", cpus.len()),
            ),
        };
        cpus.truncate(clients);
        warnings.push(Warning::new(
            code,
            format!("asked for {asked} pinned loops, but {limit}; running {}", cpus.len()),
        ));
    }
    warnings.extend(uneven(clients, cpus.len()));
    Ok(cpus.into_iter().map(Some).collect())
}

/// This also heeds a CPU quota.
pub fn usable_cpus(allowed: &[Cpu]) -> usize {
    allowed.len().min(std::thread::available_parallelism().map_or(usize::MAX, usize::from))
}

fn uneven(clients: usize, loops: usize) -> Option<Warning> {
    let (fewest, most) = (clients / loops, clients.div_ceil(loops));
    is_uneven(clients, loops).then(|| {
        let text = format!(
            "{clients} clients divide unevenly among {loops} loops: some have {most} and some {fewest}, \
             and the fuller ones saturate first; -c {} or -c {} would be even",
            fewest * loops,
            most * loops
        );
        Warning::new(WarningCode::UnevenClients, text)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_64_cpus(request: Loops, clients: u32) -> (usize, Vec<WarningCode>) {
        let allowed: Vec<_> = (0..64).map(Cpu::plain).collect();
        let mut warnings = Vec::new();
        let loops = lay_out(&request, clients, &allowed, &mut warnings).unwrap();
        (loops.len(), warnings.into_iter().map(|warning| warning.code).collect())
    }

    fn cores(count: usize) -> Loops {
        Loops::Cores(count.try_into().unwrap())
    }

    /// Eight cores, whose second threads are CPUs 8 to 15.
    fn threaded() -> Vec<Cpu> {
        (0..16).map(|number| Cpu { core: number % 8, ..Cpu::plain(number) }).collect()
    }

    fn plan(flags: &str) -> RunPlan {
        let line = format!("rawbench -S -c 64 {flags}");
        match crate::cli::parse(line.split(' ').map(Into::into).collect()).job.unwrap() {
            crate::job::Job::Run(plan) => *plan,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn only_a_local_server_makes_loops_share_cores() {
        let chosen =
            |flags, is_local| choose_cpus(&cpus_for(&plan(flags), is_local, threaded()), 8);
        let (packed, spread) = ([0, 1, 2, 3, 8, 9, 10, 11], [0, 1, 2, 3, 4, 5, 6, 7]);
        assert_eq!(chosen("--cores 8", false), spread);
        assert_eq!(chosen("--cores 8", true), packed);
        assert_eq!(chosen("--cores 8 --temp-server", false), packed);
        assert_eq!(chosen("--cores 8 --pin-backends together", true), spread);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_throwaway_server_is_kept_apart_where_half_of_the_cores_remain() {
        for (flags, is_apart) in [
            ("--temp-server --cores 2", true),
            ("--temp-server --cores 8", true),
            ("--temp-server --cores 9", false),
            ("--temp-server --cores 2 --pin-backends none", false),
            ("--temp-server --cores 2 -C", false),
            ("--temp-server -j 2", false),
            ("--cores 2", false),
        ] {
            let mut plan = plan(flags);
            pin_apart_by_default(&mut plan, &threaded());
            let apart = Pinning::Fixed(PinBackends::Apart);
            assert_eq!(plan.observe.pinning == apart, is_apart, "{flags}");
        }
    }

    #[test]
    fn too_many_loops_are_cut_with_a_warning() {
        assert_eq!(on_64_cpus(cores(100), 128), (64, vec![WarningCode::FewerCpusThanLoops]));
        assert_eq!(on_64_cpus(cores(36), 8), (8, vec![WarningCode::FewerClientsThanLoops]));
        assert_eq!(
            on_64_cpus(Loops::Cpus(vec![63, 64]), 8),
            (1, vec![WarningCode::FewerCpusThanLoops])
        );
    }

    #[test]
    fn only_shares_uneven_enough_to_matter_are_warned_about() {
        assert_eq!(on_64_cpus(cores(36), 128), (36, vec![]));
        assert_eq!(on_64_cpus(cores(36), 40), (36, vec![WarningCode::UnevenClients]));
        assert_eq!(on_64_cpus(cores(2), 3), (2, vec![WarningCode::UnevenClients]));
    }
}
