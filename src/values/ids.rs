//! Ids that cannot be mistaken for each other, and lists paged by them.

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, sqlx::Type)]
        #[sqlx(transparent)]
        pub struct $name(pub i64);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

ids!(UserId, GroupId, ShareId, RequestId, JobId, MaintenanceId, OrderId);

impl RequestId {
    /// What its reservation is called on the scheduler. Each occurrence of a series has its day in its name.
    pub fn scheduler_name(self, day: Option<chrono::NaiveDate>) -> super::Name {
        let day = day.map(|day| day.format("-%Y%m%d").to_string()).unwrap_or_default();
        super::Name::parse(&format!("berth-{self}{day}")).expect("a valid name")
    }
}

impl MaintenanceId {
    pub fn scheduler_name(self) -> super::Name {
        super::Name::parse(&format!("berth-maintenance-{self}")).expect("a valid name")
    }
}

impl JobId {
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if let Some((array, _)) = text.split_once('_')
            && array.parse::<u32>().is_ok()
        {
            return Err(format!("A boost covers a whole job array. Enter {array} instead of {text}."));
        }
        let id = text.parse::<u32>().ok().filter(|id| *id > 0);
        id.map(|id| Self(id.into())).ok_or_else(|| format!("“{text}” is not a job id. Enter numbers, like 4711."))
    }
}

pub const PAGE_SIZE: i64 = 50;

/// One page of a list. `next` is the cursor that fetches the following one.
#[derive(Serialize)]
pub struct Listing<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

impl<T> Listing<T> {
    /// `items` holds up to `PAGE_SIZE + 1` rows; the extra one only shows that there are more.
    pub fn new(mut items: Vec<T>, cursor: impl Fn(&T) -> String) -> Self {
        let more = items.len() > PAGE_SIZE as usize;
        items.truncate(PAGE_SIZE as usize);
        Self { next: items.last().filter(|_| more).map(cursor), items }
    }

    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Listing<U> {
        Listing { items: self.items.into_iter().map(convert).collect(), next: self.next }
    }
}
