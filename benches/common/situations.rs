//! Situations in which it is known what limits the throughput. The verdict and `prove` are both
//! held to this list.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rawbench::connect::Target;
use rawbench::record::ClientBound::{self, No, Partly, Yes};
use rawbench::record::Conclusion::{self, Same, Slower};

use self::Answer::{Is, IsNot};
use super::support::{Database, Program, Running, Server};
use super::{NullServer, RAWBENCH, Transport, cpu_list, cpus};

pub const ONE_ROW: &str = "update pgbench_branches set bbalance = bbalance + 1 where bid = 1;";
pub const HEAVY_QUERY: &str = "select count(*) from generate_series(1, 50000);";
pub const SLEEP: &str = "select pg_sleep(0.01);";

/// What is known of the verdict by construction.
#[derive(Debug, Clone, Copy)]
pub enum Answer {
    Is(ClientBound),
    /// The answer depends on the machine. Such a situation tests the verdict's bound and cause,
    /// and that it does not give this answer.
    IsNot(ClientBound),
}

pub struct Situation {
    pub name: &'static str,
    pub answer: Answer,
    /// The right conclusion of `prove`; `None` if that depends on the machine.
    pub proof: Option<Conclusion>,
    /// Words that the verdict's reasons or advice must hold.
    pub cause: &'static str,
    /// Fails without the right to make a cgroup.
    pub arrange: fn(&Testbed) -> io::Result<Arrangement>,
}

pub const SITUATIONS: &[Situation] = &[
    Situation {
        name: "set-heavy",
        answer: Is(Yes),
        proof: Some(Slower),
        cause: "loop 0 is saturated",
        arrange: |testbed| {
            let free = testbed.client("-c 8").script("select 1;");
            Ok(Arrangement::new(free.clone().script(arithmetic() + "select 1;"), free))
        },
    },
    Situation {
        name: "busy-process",
        answer: Is(Yes),
        proof: Some(Slower),
        cause: "starved of CPU",
        arrange: |testbed| {
            let server = NullServer::start(Transport::Unix, &[cpus().1]);
            let client = testbed.client("-S -c 128").against(server.target.clone());
            Ok(Arrangement { _null_server: Some(server), ..client.among_rivals(1) })
        },
    },
    Situation {
        name: "eight-busy-processes",
        answer: Is(Yes),
        proof: Some(Slower),
        cause: "starved of CPU",
        arrange: |testbed| Ok(testbed.client("-S -c 8").among_rivals(8)),
    },
    Situation {
        name: "quota",
        answer: Is(Yes),
        proof: Some(Slower),
        cause: "CPU quota",
        arrange: |testbed| testbed.client("-S -c 8").under_quota(&[]),
    },
    Situation {
        name: "quota-in-namespace",
        answer: Is(Yes),
        proof: Some(Slower),
        cause: "CPU quota",
        arrange: |testbed| testbed.client("-S -c 8").under_quota(&OWN_CGROUP_NAMESPACE),
    },
    Situation {
        name: "uneven-loops",
        answer: IsNot(No),
        proof: Some(Slower),
        cause: "loop 0 ",
        arrange: |testbed| {
            let script = |work: &str| {
                format!("\\if :client_id < 4\n{work}\\else\n\\sleep 20 ms\n\\endif\nselect 1;")
            };
            let client = testbed.client("-c 8").on(&[cpus().0, cpus().1]);
            let free = testbed.client("-c 8").script(script(""));
            Ok(Arrangement::new(client.script(script(&arithmetic())), free))
        },
    },
    Situation {
        name: "one-client",
        answer: Is(Partly),
        proof: Some(Slower),
        cause: "of each round trip",
        arrange: |testbed| Ok(testbed.client("-c 1").script("select 1;").alone()),
    },
    Situation {
        name: "shared-cpu",
        answer: Is(Partly),
        proof: Some(Slower),
        cause: "share of them",
        arrange: |testbed| {
            let free = testbed.client("-S -c 8");
            Ok(Arrangement::new(free.clone().on(&[cpus().1]), free))
        },
    },
    Situation {
        name: "held-lock",
        answer: Is(Partly),
        proof: Some(Slower),
        cause: "locks that are held",
        arrange: |testbed| {
            let update = "update pgbench_tellers set tbalance = tbalance + 1 where tid = 1;";
            let script = format!("begin;\n{update}\n{}commit;", "select 1;\n".repeat(20));
            let client = testbed.client("-c 16").script(script);
            Ok(Client { server_options: "-c synchronous_commit=off", ..client }.alone())
        },
    },
    Situation {
        name: "pipelined",
        answer: Is(No),
        proof: Some(Same),
        cause: "server CPU",
        arrange: |testbed| Ok(testbed.client("-S -c 32 --pipeline 16").alone()),
    },
    Situation {
        name: "heavy-query",
        answer: Is(No),
        proof: Some(Same),
        cause: "server CPU",
        arrange: |testbed| Ok(testbed.client("-c 4").script(HEAVY_QUERY).alone()),
    },
    Situation {
        name: "pg-sleep",
        answer: Is(No),
        proof: Some(Same),
        cause: "PgSleep",
        arrange: |testbed| Ok(testbed.client("-c 8").script(SLEEP).alone()),
    },
    Situation {
        name: "one-row",
        answer: Is(No),
        proof: Some(Same),
        cause: "a lock",
        arrange: |testbed| Ok(testbed.client("-c 16").script(ONE_ROW).alone()),
    },
    // On a virtual machine, spinning can cost the row above some tps: see docs/accuracy.md.
    Situation {
        name: "one-row-sleeping",
        answer: Is(No),
        proof: Some(Same),
        cause: "a lock",
        arrange: |testbed| Ok(testbed.client("-c 16 --wait block").script(ONE_ROW).alone()),
    },
    Situation {
        name: "unseen-server",
        answer: IsNot(Yes),
        proof: None,
        cause: "the server or the network",
        arrange: |testbed| {
            let client = testbed.client("-S -c 128 --no-observe");
            Ok(client.against(testbed.db.tcp_target()).alone())
        },
    },
    Situation {
        name: "low-rate",
        answer: Is(No),
        proof: Some(Same),
        cause: "the rate is the limit",
        arrange: |testbed| Ok(testbed.client("-S -c 4 -R 500").alone()),
    },
    Situation {
        name: "slow-network",
        answer: Is(No),
        proof: Some(Same),
        cause: "--pipeline",
        arrange: |testbed| {
            let server = NullServer::with_delay(Transport::Tcp, &[cpus().1], 10);
            let client = testbed.client("-S -c 4").against(server.target.clone());
            Ok(Arrangement { _null_server: Some(server), ..client.alone() })
        },
    },
    Situation {
        name: "wide-rows",
        answer: Is(No),
        proof: Some(Same),
        cause: "server CPU",
        arrange: |testbed| {
            let script = "select * from pgbench_accounts where aid <= 5000;";
            Ok(testbed.client("-c 4").script(script).alone())
        },
    },
    Situation {
        name: "think-time",
        answer: Is(No),
        proof: Some(Same),
        cause: "sleep",
        arrange: |testbed| Ok(testbed.client("-c 64").script("select 1;\n\\sleep 50 ms").alone()),
    },
    Situation {
        name: "new-connections",
        answer: IsNot(Yes),
        proof: None,
        cause: "the server",
        arrange: |testbed| Ok(testbed.client("-S -c 4 -C").alone()),
    },
    Situation {
        name: "rate-beyond-server",
        answer: Is(No),
        proof: Some(Same),
        cause: "server CPU",
        arrange: |testbed| Ok(testbed.client("-c 4 -R 5000").script(HEAVY_QUERY).alone()),
    },
    Situation {
        name: "rate-among-busy-processes",
        answer: IsNot(No),
        // The client adds to the latency, but may still keep the schedule.
        proof: None,
        cause: "--cpus",
        arrange: |testbed| Ok(testbed.client("-S -c 8 -R 2000 --wait spin").among_rivals(3)),
    },
    Situation {
        name: "busy-server-cpu",
        answer: Is(No),
        proof: Some(Same),
        cause: "other processes",
        arrange: |testbed| {
            let rivals = (0..4).map(|_| rival_on(cpus().1)).collect();
            let client = testbed.client("-c 2").script(HEAVY_QUERY);
            Ok(Arrangement { _rivals: rivals, ..client.alone() })
        },
    },
    // No rule was tuned on the situations below, so they show how often the verdict errs.
    Situation {
        name: "untuned-advisory-lock",
        answer: Is(No),
        proof: Some(Same),
        cause: "a lock",
        arrange: |testbed| {
            let script = "select pg_advisory_xact_lock(1), pg_sleep(0.005);";
            Ok(testbed.client("-c 8").script(script).alone())
        },
    },
    Situation {
        name: "untuned-slow-function",
        answer: Is(No),
        proof: Some(Same),
        cause: "server CPU",
        arrange: |testbed| {
            // Several round trips to a transaction, of which one keeps the server's CPU full.
            let work = "select length(md5(repeat('x', 2000000)));";
            Ok(testbed.client("-c 6").script(format!("begin;\n{work}\ncommit;")).alone())
        },
    },
    Situation {
        name: "untuned-pipeline-from-afar",
        answer: Is(No),
        proof: Some(Same),
        cause: "round trips",
        arrange: |testbed| {
            let server = NullServer::with_delay(Transport::Tcp, &[cpus().1], 20);
            let client = testbed.client("-S -c 2 --pipeline 4").against(server.target.clone());
            Ok(Arrangement { _null_server: Some(server), ..client.alone() })
        },
    },
    Situation {
        name: "untuned-computing-pipeline",
        answer: Is(Yes),
        proof: Some(Slower),
        cause: "saturated",
        arrange: |testbed| {
            let free = testbed.client("-c 4 --pipeline 8").script("select 1;");
            Ok(Arrangement::new(free.clone().script(arithmetic().repeat(4) + "select 1;"), free))
        },
    },
    Situation {
        name: "untuned-rate-beyond-client",
        answer: Is(Yes),
        proof: Some(Slower),
        cause: "saturated",
        arrange: |testbed| {
            let free = testbed.client("-c 8 -R 20000").script("select 1;");
            Ok(Arrangement::new(free.clone().script(arithmetic().repeat(10) + "select 1;"), free))
        },
    },
    Situation {
        name: "untuned-client-and-server-in-turn",
        answer: Is(Partly),
        proof: Some(Slower),
        cause: "of each round trip",
        arrange: |testbed| {
            // The only client computes for about a millisecond, and then waits for three.
            let sleep = "select pg_sleep(0.003);";
            let free = testbed.client("-c 1").script(sleep);
            Ok(Arrangement::new(free.clone().script(arithmetic().repeat(20) + sleep), free))
        },
    },
];

/// As in a container that shares the server's pids: its own group is the root of the mount.
const OWN_CGROUP_NAMESPACE: [&str; 6] = [
    "unshare",
    "--cgroup",
    "--mount",
    "sh",
    "-c",
    r#"mount --bind "$CGROUP" "$(dirname "$CGROUP")" && exec "$0" "$@""#,
];

/// PostgreSQL on one CPU, and another CPU for the client.
pub struct Testbed {
    pub db: Database,
    _server: Server,
}

impl Testbed {
    pub fn start() -> Self {
        let builder = Server::builder().set("max_connections", "400").set("fsync", "on");
        let server = builder.cpus(&[cpus().1]).tcp().start();
        Self { db: server.database().init(1), _server: server }
    }

    pub fn client(&self, options: &str) -> Client {
        Client {
            launcher: Vec::new(),
            target: self.db.target(),
            cpus: vec![cpus().0],
            options: options.into(),
            server_options: "",
            script: None,
        }
    }
}

/// How to start rawbench, but for the length of its run.
#[derive(Clone, PartialEq)]
pub struct Client {
    /// The words before rawbench's own.
    launcher: Vec<String>,
    target: Target,
    cpus: Vec<usize>,
    options: String,
    server_options: &'static str,
    script: Option<String>,
}

impl Client {
    /// `subcommand` is empty for a plain run. Options that are added later override these.
    pub fn program(&self, subcommand: &[&str]) -> Program {
        let program = Program::new("env").args(&self.launcher).arg(RAWBENCH).args(subcommand);
        let program = program.against(&self.target).env("PGOPTIONS", self.server_options);
        let program = program.args(["-n", "-M", "typed", "--cpus", &cpu_list(&self.cpus)]);
        self.script.iter().fold(program.args(self.options.split(' ')), Program::script)
    }

    /// Adds to a comparison a variant with this client's CPUs and script, and with `more`.
    pub fn add_as_variant(&self, mut compare: Program, name: &str, more: &str) -> Program {
        let mut variant = format!("{name}=--cpus {} {more}", cpu_list(&self.cpus));
        if let Some(script) = &self.script {
            compare = compare.file(&format!("{name}.sql"), script);
            variant += &format!(" -f {name}.sql");
        }
        compare.args(["--variant", &variant])
    }

    pub fn script(self, text: impl Into<String>) -> Self {
        Self { script: Some(text.into()), ..self }
    }

    pub fn against(self, target: Target) -> Self {
        Self { target, ..self }
    }

    pub fn on(self, cpus: &[usize]) -> Self {
        Self { cpus: cpus.into(), ..self }
    }

    pub fn alone(self) -> Arrangement {
        Arrangement::new(self.clone(), self)
    }

    pub fn among_rivals(self, count: usize) -> Arrangement {
        Arrangement {
            _rivals: (0..count).map(|_| rival_on(self.cpus[0])).collect(),
            ..self.alone()
        }
    }

    fn under_quota(self, then: &[&str]) -> io::Result<Arrangement> {
        let group = Cgroup::with_tenth_of_a_cpu()?;
        let path = format!("CGROUP={}", group.0.display());
        let join = [&path, "sh", "-c", r#"echo $$ > "$CGROUP/cgroup.procs" && exec "$0" "$@""#];
        let launcher = join.iter().chain(then).map(|&word| word.into()).collect();
        let limited = Self { launcher, ..self.clone() };
        Ok(Arrangement { _cgroup: Some(group), ..Arrangement::new(limited, self) })
    }
}

/// A situation, which lasts until this is dropped.
pub struct Arrangement {
    pub client: Client,
    /// One that gives the server the same work, without whatever hinders `client`.
    pub free: Client,
    _rivals: Vec<Running>,
    _null_server: Option<NullServer>,
    _cgroup: Option<Cgroup>,
}

impl Arrangement {
    pub fn new(client: Client, free: Client) -> Self {
        Self { client, free, _rivals: Vec::new(), _null_server: None, _cgroup: None }
    }
}

pub fn arithmetic() -> String {
    "\\set x random_zipfian(1, 1000000, 1.1) + random_gaussian(1, 1000, 4)\n".repeat(500)
}

/// A process that keeps this CPU busy.
pub fn rival_on(cpu: usize) -> Running {
    Program::new("taskset")
        .args(["-c", &cpu.to_string(), "sh", "-c", "while :; do :; done"])
        .spawn()
}

pub struct Cgroup(PathBuf);

impl Cgroup {
    pub fn with_tenth_of_a_cpu() -> io::Result<Self> {
        let (root, limit) = match Path::new("/sys/fs/cgroup/cpu").exists() {
            true => ("/sys/fs/cgroup/cpu", "cpu.cfs_quota_us"),
            false => ("/sys/fs/cgroup", "cpu.max"),
        };
        let group = Self(Path::new(root).join(format!("rawbench-{}", std::process::id())));
        fs::create_dir(&group.0)?;
        // Of the default period, 100 ms.
        fs::write(group.0.join(limit), "10000")?;
        Ok(group)
    }

    pub fn rawbench(&self) -> Program {
        let join = r#"echo $$ > "$0/cgroup.procs" && exec "$@""#;
        Program::new("sh").args(["-c", join]).arg(&self.0).arg(RAWBENCH)
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}
