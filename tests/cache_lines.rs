//! What a loop counts in is allocated on its own CPU, and shares no cache line with what another
//! loop counts in. This is a binary of its own, for its allocator, and it needs two CPUs.
// Histograms are kept apart by glibc, which gives each thread an arena.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::process::ExitCode;
use std::sync::Mutex;

use arrayvec::ArrayVec;
use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::{Pid, dup, dup2_stdout};
use rawbench::engine::Snapshot;
use rawbench::{cli, commands};

/// Processors fetch lines of 64 bytes in pairs, or have lines of 128.
const LINE: usize = 128;

#[derive(Debug, Clone, Copy)]
struct Block {
    address: usize,
    layout: Layout,
    /// Where the thread that allocated it was pinned at that time.
    cpu: Option<usize>,
}

impl Block {
    /// Nothing else is a large array of 16-bit numbers.
    fn is_histogram(&self) -> bool {
        self.layout.align() == align_of::<u16>() && self.layout.size() > 4096
    }

    fn is_snapshot(&self) -> bool {
        self.layout == Layout::new::<Snapshot>()
    }
}

/// Notes the histograms, and the blocks that are aligned to lines.
struct Noting;

#[global_allocator]
static ALLOCATOR: Noting = Noting;
static BLOCKS: Mutex<ArrayVec<Block, 1024>> = Mutex::new(ArrayVec::new_const());

// SAFETY: every call goes to the system's allocator unchanged, and noting allocates nothing.
unsafe impl GlobalAlloc for Noting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        let pointer = unsafe { System.alloc(layout) };
        let block = Block { address: pointer.addr(), layout, cpu: None };
        if (block.is_histogram() || layout.align() >= LINE)
            && let Ok(mut blocks) = BLOCKS.lock()
        {
            let _ = blocks.try_push(Block { cpu: pinned_cpu(), ..block });
        }
        pointer
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `pointer` came from `System.alloc` above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn pinned_cpu() -> Option<usize> {
    let set = sched_getaffinity(Pid::from_raw(0)).ok()?;
    let mut cpus = (0..CpuSet::count()).filter(|&cpu| set.is_set(cpu) == Ok(true));
    cpus.next().filter(|_| cpus.next().is_none())
}

/// Runs the command, and checks that both loops made their own histograms.
fn blocks_of(line: &str) -> ArrayVec<Block, 1024> {
    // The harness does not capture what is written straight to the descriptor.
    let stdout = dup(io::stdout()).unwrap();
    dup2_stdout(File::create("/dev/null").unwrap()).unwrap();
    let exit = commands::execute(cli::parse(line.split(' ').map(Into::into).collect()));
    dup2_stdout(stdout).unwrap();
    assert_eq!(exit, ExitCode::SUCCESS);

    let blocks = BLOCKS.lock().unwrap().take();
    assert!(!blocks.is_full() && blocks.iter().any(Block::is_snapshot));
    let histograms = blocks.iter().filter(|block| block.is_histogram());
    let cpus = BTreeSet::from_iter(histograms.map(|block| block.cpu));
    assert!(cpus.len() == 2 && !cpus.contains(&None), "histograms were made on {cpus:?}");
    blocks
}

#[test]
fn each_loop_counts_in_memory_of_its_own() {
    let blocks =
        blocks_of("rawbench --null-server -c 4 --cores 2 -S -N -r -R 500/100ms,1000/100ms");
    let mut owners = BTreeMap::new();
    for block in blocks.iter().filter(|block| block.cpu.is_some()) {
        for line in block.address / LINE..(block.address + block.layout.size()).div_ceil(LINE) {
            assert_eq!(*owners.entry(line).or_insert(block.cpu), block.cpu, "{block:x?}");
        }
    }

    // Short turns have meters of their own.
    blocks_of(
        "rawbench compare --null-server -c 4 --cores 2 -S -T 0.2 --rounds 2 --warmup 0 \
         --variant a= --variant b=",
    );
}
