//! Simulated vendors that implement the real vendors' protocols, and a control API under `/_sim`
//! that creates clusters and injects faults.
//!
//! This module shares no code with the vendor adapters. If it did, a mistake in the shared code
//! would affect both sides of a test and go unnoticed.

mod aks;
mod change;
mod client_rules;
mod connection;
mod control;
mod digitalocean;
mod eks;
mod faults;
mod fleet;
mod gateway;
mod gke;
mod history;
mod input;
mod kubernetes;
mod ledger;
mod model;
mod ovh;
mod scaleway;
mod switches;
#[cfg(test)]
mod tests;
mod vendor;
mod version;
mod volcengine;
mod vultr;
mod work;
mod worklog;
mod world;

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, bail};
use axum::Router;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use connection::{CuttableListener, Peer};
use vendor::{Site, Vendor};
use world::SharedWorld;

/// How the vendors' operations advance from stage to stage.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// Each operation takes this long.
    Timer(Duration),
    /// Operations advance only on `POST /_sim/advance`.
    Manual,
}

#[derive(Debug, Clone, Copy)]
pub struct Options {
    pub pace: Pace,
    /// Whether each vendor's rate limits apply.
    pub quotas: bool,
}

/// A running simulator. Dropping it stops the server.
#[derive(Debug)]
pub struct Simulator {
    address: SocketAddr,
    _stop_on_drop: DropGuard,
}

impl Simulator {
    pub async fn start(listen: SocketAddr, options: Options) -> anyhow::Result<Simulator> {
        let loopback = loopback_reaching(listen.ip())?;
        let listener =
            TcpListener::bind(listen).await.with_context(|| format!("listening on {listen}"))?;
        let address = SocketAddr::new(loopback, listener.local_addr()?.port());

        let stop = CancellationToken::new();
        let mut vendors = vendors(Site { address });
        vendors.iter_mut().for_each(|vendor| vendor.set_quotas(options.quotas));
        let app = Router::new()
            .nest("/_sim", control::router())
            .fallback(gateway::handle)
            .with_state(SharedWorld::new(Site { address }, vendors, options.pace, stop.clone()))
            .into_make_service_with_connect_info::<Peer>();
        let server = axum::serve(CuttableListener(listener), app)
            .with_graceful_shutdown(stop.clone().cancelled_owned());
        tokio::spawn(server.into_future());

        Ok(Simulator { address, _stop_on_drop: stop.drop_guard() })
    }

    /// The origin that serves every vendor and the control API, such as `http://127.0.0.1:9090`.
    pub fn origin(&self) -> String {
        let address = self.address;
        Site { address }.origin()
    }
}

fn vendors(site: Site) -> Vec<Box<dyn Vendor>> {
    vec![
        // The first vendor that claims a call gets it, and Vultr would claim these too.
        Box::new(digitalocean::DigitalOcean::new(site)),
        Box::new(vultr::Vultr::new(site)),
        Box::new(gke::Gke::new(site)),
        Box::new(eks::Eks::new(site)),
        Box::new(aks::Aks::new(site)),
        Box::new(ovh::Ovh::new(site)),
        Box::new(volcengine::Volcengine::new(site)),
        Box::new(scaleway::Scaleway::new(site)),
    ]
}

fn loopback_reaching(listen: IpAddr) -> anyhow::Result<IpAddr> {
    match listen {
        ip if ip.is_loopback() => Ok(ip),
        IpAddr::V4(ip) if ip.is_unspecified() => Ok(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(ip) if ip.is_unspecified() => Ok(Ipv6Addr::LOCALHOST.into()),
        ip => bail!(
            "the simulator cannot listen on {ip}, because the URLs that it gives to clients \
             use a loopback address; listen on 127.0.0.1 or 0.0.0.0"
        ),
    }
}
