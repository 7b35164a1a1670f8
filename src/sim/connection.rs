//! A TCP listener whose connections a handler can close without answering. The `drop` and `hold`
//! faults need this, and axum has no way to do it.

use std::{
    io,
    net::{IpAddr, Shutdown, SocketAddr},
    sync::Arc,
};

use axum::{
    extract::connect_info::Connected,
    serve::{IncomingStream, Listener},
};
use tokio::net::{TcpListener, TcpStream};

pub struct CuttableListener(pub TcpListener);

#[derive(Debug, Clone)]
pub struct Peer {
    address: SocketAddr,
    /// A second handle on the socket that the server is using.
    socket: Option<Arc<std::net::TcpStream>>,
}

impl Peer {
    pub fn ip(&self) -> IpAddr {
        self.address.ip()
    }

    /// Shuts the socket down, so that no part of a response reaches the client.
    pub fn cut(&self) {
        if let Some(socket) = &self.socket {
            // This fails only if the client has already disconnected.
            _ = socket.shutdown(Shutdown::Both);
        }
    }
}

impl Listener for CuttableListener {
    type Io = TcpStream;
    type Addr = Peer;

    async fn accept(&mut self) -> (TcpStream, Peer) {
        loop {
            let (stream, address) = Listener::accept(&mut self.0).await;
            match with_second_handle(stream) {
                Ok((stream, handle)) => {
                    let socket = Some(Arc::new(handle));
                    return (stream, Peer { address, socket });
                }
                Err(error) => tracing::warn!(%error, "the simulator dropped a connection"),
            }
        }
    }

    fn local_addr(&self) -> io::Result<Peer> {
        Ok(Peer { address: self.0.local_addr()?, socket: None })
    }
}

fn with_second_handle(stream: TcpStream) -> io::Result<(TcpStream, std::net::TcpStream)> {
    stream.set_nodelay(true)?;
    let stream = stream.into_std()?;
    let handle = stream.try_clone()?;
    Ok((TcpStream::from_std(stream)?, handle))
}

impl Connected<IncomingStream<'_, CuttableListener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, CuttableListener>) -> Peer {
        stream.remote_addr().clone()
    }
}
