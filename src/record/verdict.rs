use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whether the client limited the throughput.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub client_bound: ClientBound,
    /// The answer in a sentence, then the evidence for it.
    pub reasons: Vec<String>,
    /// What limited the throughput, in a few words: `server CPU`, `the client`. With `partly`, it
    /// is the limit apart from the client. Null where that is not known.
    #[serde(default)]
    pub limit: Option<String>,
    /// An upper bound, 0 to 1, on the share of the throughput that was lost to the client: one
    /// that cost nothing would reach `tps / (1 - this)` at most. It is 1 where nothing bounds
    /// it, and null with `unknown`. With `no` it is at most what a gain of 5% stands for.
    #[serde(default)]
    pub client_cost_at_most: Option<f64>,
    /// What to try next.
    #[serde(default)]
    pub advice: Option<String>,
}

impl Verdict {
    /// The cost at which a client that cost nothing would gain 5%.
    pub const NEGLIGIBLE_COST: f64 = 0.05 / 1.05;

    /// One part at its limit is enough to hold a total down. Each comes with its name.
    pub fn worst<'a>(parts: impl DoubleEndedIterator<Item = (&'a str, &'a Self)> + Clone) -> Self {
        let worst = parts.clone().rev().max_by_key(|(_, it)| it.client_bound.severity());
        let Some((name, worst)) = worst else { return Self::default() };
        let bounds = parts.map(|(_, verdict)| verdict.client_cost_at_most);
        Self {
            reasons: worst.reasons.iter().map(|reason| format!("{name}: {reason}")).collect(),
            client_cost_at_most: bounds.reduce(|a, b| Some(a?.max(b?))).flatten(),
            ..worst.clone()
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ClientBound {
    /// A loop is about 90% busy or more, and the server waits for it.
    Yes,
    Partly,
    /// A client that cost nothing would gain under 5%.
    No,
    /// The evidence is thin.
    #[default]
    Unknown,
}

impl ClientBound {
    /// Higher is worse: of several verdicts, the highest stands for all.
    pub fn severity(self) -> u8 {
        match self {
            Self::No => 0,
            Self::Unknown => 1,
            Self::Partly => 2,
            Self::Yes => 3,
        }
    }
}

impl std::fmt::Display for ClientBound {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Yes => "yes",
            Self::Partly => "partly",
            Self::No => "no",
            Self::Unknown => "unknown",
        })
    }
}
