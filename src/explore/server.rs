//! HTTP on loopback: the page's files, and its calls, each of which works on a thread of its own.

use std::convert::Infallible;
use std::io;
use std::net::Ipv4Addr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::thread::JoinHandle;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Either, Full, Limited};
use hyper::body::{Body, Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Response, StatusCode, header};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use super::calls::{CALLS, Call, answer};
use super::guard::{Admission, Guard};
use super::page;
use super::reply::Reply;
use super::session::Session;
use crate::ensemble::Device;
use crate::error::{Error, Result};
use crate::precision::Precision;
use crate::run::Request;
use crate::study::Study;

const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_HEADER_BYTES: usize = 1 << 16;
/// More calls than this wait their turn.
const MAX_WORKING: usize = 16;
/// The messages that may wait for a slow reader, before the work waits too.
const MAX_WAITING: usize = 4;
const STACK: usize = 8 << 20;
/// Reading a study hears no interruption, so a stop does not wait longer than this for it.
const STOP_WAIT: Duration = Duration::from_secs(3);
/// The page loads nothing from elsewhere, and runs no script but its own files.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob:; \
                      base-uri 'none'; form-action 'none'";

/// Dropping it stops the server and its work.
pub struct Server {
    shared: Arc<Shared>,
    port: u16,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

struct Shared {
    guard: Guard,
    session: Session,
}

/// hyper drops this when the connection closes, which the work then hears.
struct Messages(mpsc::Receiver<Bytes>);

impl Body for Messages {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<std::result::Result<Frame<Bytes>, Infallible>>> {
        self.0.poll_recv(context).map(|message| message.map(|message| Ok(Frame::data(message))))
    }
}

type Answer = Response<Either<Full<Bytes>, Messages>>;

fn response(status: StatusCode, media_type: &str) -> hyper::http::response::Builder {
    Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, media_type)
        .header(header::CONTENT_SECURITY_POLICY, POLICY)
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        // The address holds the token.
        .header(header::REFERRER_POLICY, "same-origin")
        .header(header::CACHE_CONTROL, "no-store")
}

fn whole(response: hyper::http::response::Builder, text: &'static str) -> hyper::http::Result<Answer> {
    response.body(Either::Left(text.into()))
}

fn refusal(status: StatusCode, why: &'static str) -> hyper::http::Result<Answer> {
    whole(response(status, "text/plain; charset=utf-8"), why)
}

async fn start_call(shared: Arc<Shared>, call: Call, body: Incoming) -> hyper::http::Result<Answer> {
    let too_large = || {
        refusal(
            StatusCode::PAYLOAD_TOO_LARGE,
            "A request has at most 1 MB. Edit so long a study in its file.",
        )
    };
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return too_large();
    }
    let Ok(body) = Limited::new(body, MAX_BODY_BYTES).collect().await else { return too_large() };
    let (sender, receiver) = mpsc::channel(MAX_WAITING);
    tokio::task::spawn_blocking(move || answer(call, &shared.session, &body.to_bytes(), &Reply::new(sender)));
    response(StatusCode::OK, "application/octet-stream").body(Either::Right(Messages(receiver)))
}

async fn respond(shared: Arc<Shared>, request: hyper::Request<Incoming>) -> hyper::http::Result<Answer> {
    let (head, body) = request.into_parts();
    let path = match shared.guard.admit(&head.uri, &head.headers) {
        Admission::Granted(path) => path,
        Admission::Refused(why) => return refusal(StatusCode::FORBIDDEN, why),
        Admission::Redirected => {
            let page = format!("/{}/", shared.guard.token);
            return whole(response(StatusCode::SEE_OTHER, "text/plain").header(header::LOCATION, page), "");
        }
    };
    match (head.method, page::file(path), CALLS.iter().find(|(name, _)| *name == path)) {
        (Method::GET, Some((media_type, text)), _) => whole(response(StatusCode::OK, media_type), text),
        (Method::POST, _, Some(&(_, call))) => start_call(shared, call, body).await,
        _ => refusal(StatusCode::NOT_FOUND, "The explorer has nothing at this address."),
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // The process may be out of file descriptors for a while.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        drop(stream.set_nodelay(true));
        let shared = shared.clone();
        let service = service_fn(move |request| respond(shared.clone(), request));
        let mut connection = http1::Builder::new();
        connection.timer(TokioTimer::new()).max_buf_size(MAX_HEADER_BYTES);
        tokio::spawn(connection.serve_connection(TokioIo::new(stream), service));
    }
}

fn listen(port: u16) -> Result<std::net::TcpListener> {
    std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|why| match why.kind() {
        io::ErrorKind::AddrInUse => {
            Error::Input(format!("port {port} is taken: name another, or none to get a free one"))
        }
        _ => Error::Input(format!("cannot listen on port {port}: {why}")),
    })
}

impl Server {
    /// Port 0 is any free one.
    pub fn start(study: Option<Arc<Study>>, request: Request, port: u16) -> Result<Self> {
        // A device that is not there is refused now, and not in the page.
        match &study {
            Some(study) => {
                Device::select(&request.device.fitting(&study.problem)?, study.problem.solver.precision)?
            }
            None => Device::select(&request.device, Precision::F32)?,
        };
        let listener = listen(port)?;
        let shared = Arc::new(Shared { guard: Guard::new()?, session: Session::new(study, request) });
        Self::serve(listener, shared).map_err(|why| Error::Run(format!("cannot start the server: {why}")))
    }

    fn serve(listener: std::net::TcpListener, shared: Arc<Shared>) -> io::Result<Self> {
        let port = listener.local_addr()?.port();
        listener.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(MAX_WORKING)
            .thread_stack_size(STACK)
            .build()?;
        let listener = {
            let _context = runtime.enter();
            TcpListener::from_std(listener)?
        };
        runtime.spawn(accept(listener, shared.clone()));
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().spawn(move || {
            drop(runtime.block_on(stopped));
            runtime.shutdown_timeout(STOP_WAIT);
        })?;
        Ok(Self { shared, port, running: Some((stop, thread)) })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.shared.guard.token)
    }

    pub fn open_browser(&self) -> Result<()> {
        let address = format!("http://127.0.0.1:{}/{}", self.port, self.shared.guard.new_ticket()?);
        open::that_detached(address).map_err(|why| Error::Run(format!("cannot start a browser: {why}")))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            drop(thread.join());
        }
    }
}
