//! The site's `job_sort_formula`. PBS does not show what it comes to for a job, so Berth works that out.

use exmex::{Express, FlatEx};
use itertools::Itertools;

use super::blocks::{Block, bytes};
use super::server::Server;
use crate::scheduler::Factors;
use crate::scheduler::text::seconds;

pub const OWN_PRIORITY: &str = "job_priority";
pub const WAITING: &str = "eligible_time";
pub const QUEUE: &str = "queue_priority";
/// `qsub -p` goes this far down, and one less up.
pub const MOST_LOWERING: u32 = 1024;

pub struct Formula<'a> {
    pub text: &'a str,
    /// `None` if it uses more of Python than arithmetic.
    parsed: Option<FlatEx<f64>>,
    boost: &'a str,
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_.".contains(c)
}

pub fn is_fair_share(name: &str) -> bool {
    name.starts_with("fair") && name.contains("share")
}

/// From Python's spelling to that of `exmex`, in which braces mark a variable.
fn respell(text: &str) -> String {
    let text = text.replace("**", "^").replace(' ', "").replace("pow(", "^(");
    let runs = text.chars().chunk_by(|c| is_in_word(*c));
    let runs = runs.into_iter().map(|(_, run)| run.collect::<String>()).chain([String::new()]).collect_vec();
    let spelt = |(run, next): (&String, &String)| match run.parse::<f64>() {
        Ok(number) => number.to_string(),
        Err(_) if run.starts_with(is_in_word) && !next.starts_with('(') => format!("{{{run}}}"),
        Err(_) => run.clone(),
    };
    runs.iter().tuple_windows().map(spelt).collect()
}

impl<'a> Formula<'a> {
    /// `boost` is the resource that carries a boost.
    pub fn of(server: &Server<'a>, boost: &'a str) -> Option<Self> {
        let text = server.scheduling_setting("job_sort_formula")?;
        let has_keywords = text.split(|c| !is_in_word(c)).any(|word| ["if", "and", "or", "not", "in"].contains(&word));
        Some(Self { text, boost, parsed: exmex::parse(&respell(text)).ok().filter(|_| !has_keywords) })
    }

    pub fn is_understood(&self) -> bool {
        self.parsed.is_some()
    }

    pub fn names(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.text.split(|c| !is_in_word(c)).any(is_wanted)
    }

    fn value(&self, variable: impl Fn(&str) -> f64) -> f64 {
        let Some(parsed) = &self.parsed else { return 0.0 };
        let values = parsed.var_names().iter().map(|name| variable(name)).collect_vec();
        parsed.eval(&values).ok().filter(|value| value.is_finite()).unwrap_or(0.0)
    }

    /// How much of the value is lost if the variables that `is_part` picks are 0.
    fn part(&self, variable: impl Fn(&str) -> f64, is_part: impl Fn(&str) -> bool) -> f64 {
        self.value(&variable) - self.value(|name| if is_part(name) { 0.0 } else { variable(name) })
    }

    /// Points are whole, and what no other part explains is put down to size.
    fn factors(&self, variable: impl Fn(&str) -> f64) -> Factors {
        let whole = |value: f64| value.round().clamp(-1e15, 1e15) as i64;
        let of = |own: &str| whole(self.part(&variable, |name| name == own));
        let mut factors = Factors {
            age: of(WAITING),
            fair_share: whole(self.part(&variable, is_fair_share)),
            queue: of(QUEUE),
            boost: of(self.boost),
            lowered: of(OWN_PRIORITY),
            ..Factors::default()
        };
        factors.size = whole(self.value(&variable)) - factors.sum();
        factors
    }

    /// An operator cannot read fair share, so that counts as 0.
    pub fn of_job(&self, job: &Block, queue_priority: f64) -> Factors {
        self.factors(|name| match name {
            QUEUE => queue_priority,
            OWN_PRIORITY => job.number("Priority").unwrap_or(0.0),
            WAITING => job.seconds(WAITING).unwrap_or(0.0),
            _ => {
                let value = job.under("Resource_List.").find(|(own, _)| *own == name).map_or("0", |(_, value)| value);
                let kibibytes = || Some(bytes(value)? as f64 / 1024.0);
                value.parse().ok().or_else(|| seconds(value)).or_else(kibibytes).unwrap_or(0.0)
            }
        })
    }

    /// What a variable adds to a job of one core, when it goes from 0 to `amount`.
    pub fn gain(&self, own: &str, amount: f64) -> f64 {
        self.part(|name| if name == own { amount } else { 1.0 }, |name| name == own)
    }

    /// What a large job gets that has waited for a month and has every advantage but a boost.
    pub fn weights(&self, top_queue: f64) -> Factors {
        let large = self.factors(|name| match name {
            _ if name == self.boost => 0.0,
            QUEUE => top_queue,
            OWN_PRIORITY => f64::from(MOST_LOWERING - 1),
            WAITING => 30.0 * 86_400.0,
            "walltime" => 7.0 * 86_400.0,
            "ncpus" | "mpiprocs" => 4096.0,
            "nodect" | "ngpus" => 64.0,
            "mem" => 16.0 * 1024_f64.powi(3),
            _ => 1.0,
        });
        let Factors { age, fair_share, size, queue, lowered, .. } = large;
        Factors {
            age: age.abs(),
            fair_share: fair_share.abs(),
            size: size.abs(),
            queue: queue.abs(),
            lowered: lowered.abs(),
            ..large
        }
    }
}
