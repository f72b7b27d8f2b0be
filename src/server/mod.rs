//! The HTTP server: the pages, the API, and what guards both.

mod throttle;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{DefaultBodyLimit, MatchedPath, Request, State};
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use axum::routing::get;
use axum::serve::ListenerExt;
use axum::{Extension, Router};
use futures_util::FutureExt;
use throttle::Throttle;
use tokio::net::TcpListener;
use tower_http::CompressionLevel;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::CompressionLayer;
use tower_http::set_header::SetResponseHeaderLayer;
use tower_http::timeout::TimeoutLayer;

use crate::app::App;
use crate::metrics::Durations;
use crate::uploading::MAX_BODY_BYTES;
use crate::web::Mode;
use crate::{api, db, web};

/// Enough to send an attachment over a slow line.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);

/// How long requests and commands under way get to finish when Berth is told to stop.
pub const GRACE: Duration = Duration::from_secs(20);

const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // The address of a password page is a secret.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub fn routes(app: &App, mode: Mode, durations: &Durations) -> anyhow::Result<Router<App>> {
    let routes = Router::new()
        .route("/healthz", get(health))
        .route("/metrics", get(api::metrics).layer(Extension(durations.clone())));
    Ok(routes.nest("/api/v1", api::routes()).merge(web::routes(app, mode)?))
}

/// Serves until `stop`, then finishes the requests under way.
pub async fn serve(
    listener: TcpListener,
    app: App,
    mode: Mode,
    stop: impl Future<Output = ()> + Send + 'static,
) -> anyhow::Result<()> {
    let (durations, throttle) = (Durations::default(), Arc::new(Throttle::new(&app.config.site)));
    let mut routes = routes(&app, mode, &durations)?
        .with_state(app)
        .layer(axum::middleware::from_fn_with_state(throttle.clone(), throttle::admit))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(TimeoutLayer::with_status_code(StatusCode::SERVICE_UNAVAILABLE, REQUEST_TIMEOUT))
        .layer(CatchPanicLayer::new())
        .layer(CompressionLayer::new().quality(CompressionLevel::Precise(3)));
    for (name, value) in HEADERS {
        routes = routes.layer(SetResponseHeaderLayer::if_not_present(name, HeaderValue::from_static(value)));
    }
    let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
    let stop = stop.shared();
    let routes = routes.layer(axum::middleware::from_fn_with_state(durations, observe));
    let serving = axum::serve(listener, routes.into_make_service_with_connect_info::<SocketAddr>())
        .with_graceful_shutdown(stop.clone());
    tokio::select! {
        ended = serving => Ok(ended?),
        never = throttle.keep_forgetting() => match never {},
        () = stop.then(|()| tokio::time::sleep(GRACE)) => Ok(()),
    }
}

/// Logs the route and never the address, which can hold a secret.
async fn observe(State(durations): State<Durations>, request: Request, next: Next) -> Response {
    let (began, method, route) =
        (Instant::now(), request.method().clone(), request.extensions().get::<MatchedPath>().cloned());
    let response = next.run(request).await;
    let (status, seconds) = (response.status().as_u16(), began.elapsed().as_secs_f64());
    durations.record(status, seconds);
    tracing::debug!(%method, route = route.as_ref().map(MatchedPath::as_str), status, seconds, "answered");
    response
}

async fn health(State(app): State<App>) -> (StatusCode, &'static str) {
    match db::answers(&app.db).await {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "the database does not answer\n"),
    }
}
