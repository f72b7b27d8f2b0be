//! One page of a list.

use serde::Serialize;

pub const PAGE_SIZE: i64 = 50;
/// With more than this to choose from, a form asks for the name instead.
pub const MOST_CHOICES: i64 = 100;

#[derive(Serialize)]
pub struct Listing<T> {
    pub items: Vec<T>,
    /// The cursor that fetches the following page.
    pub next: Option<String>,
}

impl<T> Listing<T> {
    pub fn new(items: Vec<T>, cursor: impl Fn(&T) -> String) -> Self {
        Self::of_size(PAGE_SIZE, items, cursor)
    }

    /// `items` holds up to `size + 1` rows. The extra one only shows that there are more.
    pub fn of_size(size: i64, mut items: Vec<T>, cursor: impl Fn(&T) -> String) -> Self {
        let has_more = items.len() > size as usize;
        items.truncate(size as usize);
        Self { next: items.last().filter(|_| has_more).map(cursor), items }
    }

    /// A list that has no further page.
    pub fn whole(items: Vec<T>) -> Self {
        Self { items, next: None }
    }

    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Listing<U> {
        Listing { items: self.items.into_iter().map(convert).collect(), next: self.next }
    }
}
