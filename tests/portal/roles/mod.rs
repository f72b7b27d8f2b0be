//! Every route as every role, held to `table.txt`.

mod fixture;
mod snapshot;

use std::collections::BTreeSet;

use berth::web::Mode;
pub use fixture::Fixture;
use itertools::Itertools;
use reqwest::{Method, RequestBuilder};
pub use snapshot::Snapshot;

use crate::support::*;

const TABLE: &str = include_str!("table.txt");

#[derive(Debug)]
pub struct Row {
    pub who: &'static str,
    pub method: Method,
    /// With each parameter as `{name=value}`.
    pub target: &'static str,
    pub body: &'static str,
}

fn rows_of(text: &'static str) -> impl Iterator<Item = Row> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
        let mut words = line.splitn(4, ' ');
        let (who, method, target) = words.next_tuple().expect(line);
        Row { who, method: method.parse().unwrap(), target, body: words.next().unwrap_or_default() }
    })
}

pub fn rows() -> impl Iterator<Item = Row> {
    rows_of(TABLE)
}

impl Row {
    pub fn is_api(&self) -> bool {
        self.target.starts_with("/api/")
    }

    fn spelt(&self, parameter: impl Fn(&str, &str) -> String) -> String {
        let part = |part: &str| {
            part.split_once('=')
                .filter(|_| !part.contains('/'))
                .map_or(part.into(), |(name, value)| parameter(name, value))
        };
        self.target
            .split(['{', '}'])
            .enumerate()
            .map(|(index, text)| if index % 2 == 1 { part(text) } else { text.into() })
            .collect()
    }

    fn route(&self) -> (String, String) {
        (self.spelt(|name, _| format!("{{{name}}}")).split('?').next().unwrap().into(), self.method.to_string())
    }

    pub fn address(&self, fixture: &Fixture) -> String {
        fixture.fill(&self.spelt(|_, value| value.into()))
    }

    /// With all that this person holds, whichever the route asks for.
    pub fn request(&self, client: &Client, address: &str, body: String) -> RequestBuilder {
        let request = client
            .token
            .iter()
            .fold(client.visit(self.method.clone(), address), |request, token| request.bearer_auth(token));
        let media_type = if self.is_api() { "application/json" } else { "application/x-www-form-urlencoded" };
        if self.method == Method::GET { request } else { request.header("content-type", media_type).body(body) }
    }
}

impl Fixture {
    pub fn fill(&self, text: &str) -> String {
        self.values.iter().fold(text.into(), |text, (name, value)| text.replace(&format!("${name}"), value))
    }
}

fn got_through(reply: &Reply) -> bool {
    let to_sign_in = reply.header("location").starts_with("/sign-in") && !reply.header("location").contains("done=");
    reply.status < 400 && !to_sign_in
}

#[tokio::test]
async fn each_role_gets_through_where_it_should_and_learns_and_changes_nothing_elsewhere() {
    let fixture = Fixture::new().await;
    let (snapshot, mut faults, mut read) = (Snapshot::take(&fixture.site.app.db).await, Vec::new(), BTreeSet::new());
    for row in rows() {
        let mut fault = |what: String| faults.push(format!("{} {}: {what}", row.method, row.target));
        for (role, client) in &fixture.roles {
            let reply = Reply::to(row.request(client, &row.address(&fixture), fixture.fill(row.body))).await;
            if got_through(&reply) != row.who.contains(*role) || reply.status >= 500 {
                fault(format!(
                    "{role} gets {} {:.200}",
                    reply.status,
                    if row.is_api() { reply.body.clone() } else { reply.text("main") }
                ));
            }
            for (word, readers) in fixture::SECRETS.into_iter().filter(|(word, _)| reply.body.contains(word)) {
                read.insert(word);
                if !readers.contains(*role) {
                    fault(format!("{role} reads {word}"));
                }
            }
            let may_write = got_through(&reply) && row.method != Method::GET && !(*role == 'r' && row.is_api());
            if may_write {
                snapshot.restore().await;
            } else if row.method != Method::GET || *role == 'r' {
                snapshot.restore().await.into_iter().for_each(|table| fault(format!("{role} changes {table}")));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_eq!(read.len(), fixture::SECRETS.len(), "a secret that nobody reads proves nothing");
}

/// Each path and method that the router has.
async fn routes(site: &Site) -> BTreeSet<(String, String)> {
    let (router, mut routes) =
        (format!("{:?}", berth::server::routes(&site.app, Mode::Real, &Default::default()).unwrap()), BTreeSet::new());
    for path in router.split('"').filter(|text| text.starts_with('/')).unique() {
        let address = path.split('/').map(|part| if part.starts_with('{') { "1" } else { part }).join("/");
        let answer = site.admin.visit(Method::TRACE, &address).send().await.unwrap();
        let methods =
            answer.headers().get("allow").into_iter().flat_map(|methods| methods.to_str().unwrap().split(','));
        routes.extend(
            methods
                .filter(|method| *method != "HEAD" && !path.contains("__private__"))
                .map(|method| (path.to_owned(), method.to_owned())),
        );
    }
    routes
}

#[tokio::test]
async fn the_table_and_the_apis_description_have_every_route_and_no_other() {
    let site = Site::lab().await;
    let (mut routes, listed) = (routes(&site).await, rows().map(|row| row.route()).collect());
    assert_eq!(routes.symmetric_difference(&listed).collect_vec(), Vec::<&(String, String)>::new());

    let description = site.anonymous().get("/openapi.json").await.ok();
    let paths = description["paths"].as_object().unwrap().iter();
    let described = paths.flat_map(|(path, calls)| {
        let methods = calls.as_object().unwrap().keys().filter(|key| *key != "parameters");
        methods.map(move |method| (format!("/api/v1{path}"), method.to_uppercase()))
    });
    routes.retain(|(path, _)| path.starts_with("/api/"));
    assert_eq!(routes.symmetric_difference(&described.collect()).collect_vec(), Vec::<&(String, String)>::new());
}

#[test]
fn the_api_does_all_that_the_pages_do() {
    for paragraph in TABLE.split("\n\n").filter(|paragraph| !paragraph.starts_with('#')) {
        assert!(rows_of(paragraph).any(|row| row.is_api()), "{paragraph}");
    }
}
