//! The work for a page or a pass does not grow with the rows.

use std::cell::Cell;

use reqwest::Method;
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::roles::{Fixture, rows};
use crate::support::*;

// Only on this test's thread, where its portal runs too.
thread_local!(static QUERIES: Cell<Option<usize>> = const { Cell::new(None) });

struct Counter;

impl<S: tracing::Subscriber> Layer<S> for Counter {
    fn on_event(&self, _: &tracing::Event<'_>, _: Context<'_, S>) {
        QUERIES.update(|count| count.map(|count| count + 1));
    }
}

/// The least of a few tries, as a new connection first asks for the types that it meets.
async fn queries_of(work: impl AsyncFn()) -> usize {
    let mut least = usize::MAX;
    for _ in 0..4 {
        QUERIES.set(Some(0));
        work().await;
        least = least.min(QUERIES.take().unwrap());
    }
    least
}

async fn add_rows(site: &Site, numbers: std::ops::Range<i64>) {
    for number in numbers {
        let (login, day) = (format!("more{number}"), format!("2027-03-{}", 10 + number));
        site.admin.post("/users", json!({"login": login, "email": "more@example.edu"})).await.ok();
        site.admin.post("/groups", json!({"name": login})).await.ok();
        site.admin
            .post("/shares", json!({"name": login, "group": "Lab", "cluster": "main", "members": ["carol", login]}))
            .await
            .ok();
        site.admin.post(&format!("/users/{login}/violations"), json!({"note": "A test"})).await.ok();
        site.student.act(1, "comments", json!({"text": "More"})).await.ok();
        site.submit_job(100 + number, "carol", "students");
        site.settle().await;
        for request in [with(reservation(1), json!({"starts_at": day, "ends_at": day})), boost(), exception(20)] {
            site.student.file(request.clone()).await;
            site.grant(request).await;
        }
    }
}

#[tokio::test]
async fn the_number_of_queries_does_not_depend_on_the_rows() {
    let is_counted = dynamic_filter_fn(|about, _| about.target() == "sqlx::query" && QUERIES.get().is_some());
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(is_counted).with(Counter)).unwrap();
    let fixture = Fixture::new().await;
    let site = &fixture.site;
    let count = async || {
        site.take_commands();
        let mut counts = vec![("a pass", queries_of(async || site.settle().await).await)];
        assert_eq!(site.take_commands(), Vec::<String>::new(), "a pass with nothing to change writes");
        // An export reads one batch after another, and the job check tries each of its owner's shares.
        for row in rows().filter(|row| {
            row.method == Method::GET
                && row.who.contains(['m', 'a'])
                && !["/export/", "/check?"].iter().any(|part| row.target.contains(part))
        }) {
            let client = if row.who.contains('m') { &site.student } else { &site.admin };
            let call = async || {
                let reply = Reply::to(row.request(client, &row.address(&fixture), String::new())).await;
                assert!(![401, 403, 500].contains(&reply.status), "{}: {}", row.target, reply.status);
            };
            counts.push((row.target, queries_of(call).await));
        }
        counts
    };
    add_rows(site, 1..2).await;
    let few = count().await;
    add_rows(site, 2..10).await;
    let grown: Vec<_> = few.iter().zip(count().await).filter(|(few, many)| many.1 > few.1 + 2).collect();
    assert!(grown.is_empty() && few[0].1 > 20, "{grown:?} {:?}", few[0]);
}
