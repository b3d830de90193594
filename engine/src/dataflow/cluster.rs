//! Connecting the processes of a cluster.
//!
//! Timely's own initialisation has no timeout, prints to standard output and accepts any client as
//! a peer, so the sockets are created here and passed to it.

use std::any::Any;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use socket2::{SockRef, TcpKeepalive};
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{AllocatorBuilder, Hooks};

use super::cancellation::CancellationToken;
use super::connection::Connection;
use crate::error::{ClusterError, Error};
use crate::options::Cluster;

/// The first word of a handshake. It changes with the protocol version.
const MAGIC: u64 = u64::from_be_bytes(*b"rgr-net1");
const RETRY_INTERVAL: Duration = Duration::from_millis(20);
/// The timeout for the handshake of an accepted connection.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(2);

/// The names of the settings on which all processes must agree.
const SETTING_NAMES: [&str; 3] =
    ["number of processes", "number of threads", "program, graph or mode"];

struct Handshake {
    process_index: usize,
    /// The value for each of [`SETTING_NAMES`].
    settings: [u64; 3],
}

/// Connects to each process with a lower index, and accepts a connection from each higher one.
pub fn connect_cluster(
    cluster: &Cluster,
    thread_count: usize,
    fingerprint: u64,
    cancellation: &CancellationToken,
) -> Result<(Vec<AllocatorBuilder>, Box<dyn Any + Send>), Error> {
    let Cluster { ref addresses, process_index: local, timeout } = *cluster;
    let count = addresses.len();
    let address = addresses.get(local).ok_or(ClusterError::ProcessIndex(local, count))?;
    let to_error = |cause: io::Error| ClusterError::Listen(address.clone(), cause.to_string());
    let listener = TcpListener::bind(address).map_err(to_error)?;
    listener.set_nonblocking(true).map_err(to_error)?;
    let settings = [count as u64, thread_count as u64, fingerprint];
    let handshake = Handshake { process_index: local, settings };
    let start = Instant::now();
    let mut peers: Vec<Option<Connection>> = (0..count).map(|_| None).collect();
    while let Some(missing) = (0..count).find(|&peer| peer != local && peers[peer].is_none()) {
        let remaining = timeout.saturating_sub(start.elapsed()).max(RETRY_INTERVAL);
        let (socket, read_timeout) = match missing < local {
            true => (connect_socket(&addresses[missing], remaining), remaining),
            false => (listener.accept().map(|(socket, _)| socket), HANDSHAKE_TIMEOUT),
        };
        let attempt = socket.and_then(|socket| handshake.exchange_over(socket, read_timeout));
        let (socket, remote) = match attempt {
            Ok(connected) => connected,
            Err(_) if start.elapsed() < timeout => {
                std::thread::sleep(RETRY_INTERVAL);
                continue;
            }
            Err(cause) => {
                let cause = (missing < local).then(|| cause.to_string());
                let address = addresses[missing].clone();
                return Err(ClusterError::JoinTimeout(missing, address, timeout, cause).into());
            }
        };
        handshake.check_settings(&remote)?;
        let peer = remote.process_index;
        let is_expected = if missing < local { peer == missing } else { peer > local };
        if !is_expected || peers.get(peer).is_none_or(Option::is_some) {
            return Err(ClusterError::DuplicateProcess(peer).into());
        }
        enable_keepalive(&socket, timeout).map_err(to_error)?;
        let error = ClusterError::ConnectionLost(peer, addresses[peer].clone());
        peers[peer] = Some(Connection::new(socket, error.into(), cancellation.clone()));
    }
    let hooks = Hooks::default();
    let threads =
        ProcessBuilder::new_typed_vector(thread_count, hooks.refill.clone(), hooks.spill.clone());
    let (builders, guard) =
        initialize_networking_from_sockets(threads, peers, local, thread_count, hooks)
            .map_err(|cause| Error::WorkerStart(thread_count, cause.to_string()))?;
    Ok((builders.into_iter().map(AllocatorBuilder::Tcp).collect(), Box::new(guard)))
}

fn connect_socket(address: &str, timeout: Duration) -> io::Result<TcpStream> {
    let unresolved = Err(io::ErrorKind::AddrNotAvailable.into());
    address.to_socket_addrs()?.fold(unresolved, |result, address| {
        result.or_else(|_| TcpStream::connect_timeout(&address, timeout))
    })
}

impl Handshake {
    /// Sends this handshake and returns the peer's. Fails if that does not start with [`MAGIC`].
    fn exchange_over(
        &self,
        mut socket: TcpStream,
        timeout: Duration,
    ) -> io::Result<(TcpStream, Self)> {
        socket.set_nonblocking(false)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(timeout))?;
        let words = [MAGIC, self.process_index as u64].into_iter().chain(self.settings);
        socket.write_all(&Vec::from_iter(words.flat_map(u64::to_be_bytes)))?;
        let mut words = [[0; 8]; 2 + SETTING_NAMES.len()];
        socket.read_exact(words.as_flattened_mut())?;
        socket.set_read_timeout(None)?;
        let [MAGIC, index, settings @ ..] = words.map(u64::from_be_bytes) else {
            return Err(io::Error::other("the listener is not an rgr process"));
        };
        Ok((socket, Self { process_index: index as usize, settings }))
    }

    fn check_settings(&self, remote: &Self) -> Result<(), ClusterError> {
        let process_index = remote.process_index;
        let values = self.settings.into_iter().zip(remote.settings);
        for (setting, (expected, actual)) in SETTING_NAMES.into_iter().zip(values) {
            if actual != expected {
                return Err(ClusterError::Mismatch { process_index, setting, expected, actual });
            }
        }
        Ok(())
    }
}

/// Makes reads and writes fail once the peer has been unresponsive for about `timeout`.
fn enable_keepalive(socket: &TcpStream, timeout: Duration) -> io::Result<()> {
    let socket = SockRef::from(socket);
    let interval = (timeout / 10).clamp(Duration::from_secs(1), Duration::from_secs(60));
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(timeout.min(Duration::from_secs(86_400))))?;
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(interval).with_interval(interval))
}
