//! Which CPUs get a loop, and which loop gets a client.

use std::collections::HashMap;
use std::ops::Range;

use crate::sys::topology::Cpu;

/// Up to `count` of the CPUs: one thread of every physical core before any second thread, and
/// one socket filled before the next.
pub fn choose_cpus(allowed: &[Cpu], count: usize) -> Vec<usize> {
    let mut threads_seen = HashMap::new();
    let mut ranked: Vec<_> = allowed
        .iter()
        .map(|cpu| {
            let thread = threads_seen.entry(cpu.core).and_modify(|seen| *seen += 1).or_insert(0);
            (*thread, cpu.socket, cpu.number)
        })
        .collect();
    ranked.sort_unstable();
    ranked.into_iter().take(count).map(|(_, _, number)| number).collect()
}

/// The clients of one loop. As in pgbench they are consecutive, and earlier loops take the extra
/// ones.
pub fn clients_of(index: usize, loops: usize, clients: u32) -> Range<u32> {
    let (each, extra) = (clients / loops as u32, clients % loops as u32);
    let first = |index: u32| index * each + index.min(extra);
    first(index as u32)..first(index as u32 + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine(
        numbers: impl IntoIterator<Item = usize>,
        place: fn(usize) -> (usize, usize),
    ) -> Vec<Cpu> {
        let cpu = |number| Cpu { number, socket: place(number).0, core: place(number).1 };
        numbers.into_iter().map(cpu).collect()
    }

    #[test]
    fn whole_cores_come_before_their_siblings() {
        let adjacent_siblings = machine(0..8, |n| (0, n / 2));
        assert_eq!(choose_cpus(&adjacent_siblings, 5), [0, 2, 4, 6, 1]);
        let distant_siblings = machine(0..8, |n| (0, n % 4));
        assert_eq!(choose_cpus(&distant_siblings, 5), [0, 1, 2, 3, 4]);
    }

    #[test]
    fn one_socket_fills_before_the_next() {
        let interleaved = machine(0..16, |n| (n % 2, n % 8));
        assert_eq!(choose_cpus(&interleaved, 9), [0, 2, 4, 6, 1, 3, 5, 7, 8]);
    }

    #[test]
    fn a_cpuset_bounds_the_choice() {
        let cpuset = machine([3, 4, 5, 7], |n| (0, n / 2));
        assert_eq!(choose_cpus(&cpuset, 3), [3, 4, 7]);
        assert_eq!(choose_cpus(&cpuset, 36), [3, 4, 7, 5]);
    }

    #[test]
    fn earlier_loops_take_the_extra_clients() {
        let shares: Vec<_> = (0..3).map(|index| clients_of(index, 3, 8)).collect();
        assert_eq!(shares, [0..3, 3..6, 6..8]);
    }
}
