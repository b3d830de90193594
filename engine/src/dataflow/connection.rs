//! A connection whose failure cancels the evaluation.
//!
//! Timely panics when a socket fails. A connection cancels with an error instead, and gives timely
//! an end-of-stream header. It therefore passes on complete messages only.

use std::io::{self, BufReader, Cursor, Read, Write};
use std::net::{Shutdown, TcpStream};

use timely::communication::allocator::zero_copy::stream::Stream;

use super::cancellation::CancellationToken;
use crate::dependency_internals::{END_OF_STREAM, read_message};
use crate::error::Error;

pub struct Connection {
    socket: BufReader<TcpStream>,
    /// The error with which a socket failure cancels the evaluation.
    error: Error,
    cancellation: CancellationToken,
    message: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl Connection {
    pub fn new(socket: TcpStream, error: Error, cancellation: CancellationToken) -> Self {
        let socket = BufReader::with_capacity(1 << 16, socket);
        Self { socket, error, cancellation, message: Cursor::default(), has_ended: false }
    }
}

impl Read for Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.message.position() == self.message.get_ref().len() as u64 && !self.has_ended {
            self.message.set_position(0);
            self.message.get_mut().clear();
            self.has_ended =
                read_message(&mut self.socket, self.message.get_mut()).unwrap_or_else(|_| {
                    self.cancellation.cancel_with_error(self.error.clone());
                    *self.message.get_mut() = END_OF_STREAM.as_flattened().to_vec();
                    true
                });
        }
        self.message.read(buffer)
    }
}

impl Write for Connection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut socket = self.socket.get_ref();
        if self.cancellation.check_active().is_err() || socket.write_all(bytes).is_err() {
            // A cancelled process must not send end-of-stream, or its peers would deadlock.
            self.cancellation.cancel_with_error(self.error.clone());
            let _ = socket.shutdown(Shutdown::Both);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Connection {
    fn try_clone(&self) -> io::Result<Self> {
        let socket = self.socket.get_ref().try_clone()?;
        Ok(Self::new(socket, self.error.clone(), self.cancellation.clone()))
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.socket.get_ref().set_nonblocking(nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        // A failure means that the peer has disconnected, which the reading side reports.
        let _ = self.socket.get_ref().shutdown(how);
        Ok(())
    }
}
