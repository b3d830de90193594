//! The options that spread a run over several processes.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rgr::datalog::Cluster;

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterArgs {
    /// The number of processes [default: 1, or one for each host]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    processes: Option<u16>,
    /// The index of this process, from 0. It prints its own partition of the facts
    #[arg(long, value_name = "I", default_value_t = 0)]
    process: usize,
    /// A file with each process's HOST:PORT, one a line [default: loopback]
    #[arg(long, value_name = "FILE")]
    hosts: Option<PathBuf>,
    /// The loopback port of process 0; the others follow it
    #[arg(long, value_name = "PORT", default_value_t = 2101, conflicts_with = "hosts")]
    port: u16,
    /// The timeout for a process that does not join or respond
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    peer_timeout: u64,
}

fn read_hosts(file: &Path) -> Result<Vec<String>> {
    let text = std::fs::read_to_string(file).with_context(|| file.display().to_string())?;
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
    let hosts = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    let parse_address = |(line, number): (&str, usize)| match line.rsplit_once(':') {
        Some((_, port)) if port.parse::<u16>().is_ok() => Ok(line.into()),
        _ => bail!("{}:{number}: expected HOST:PORT, found `{line}`", file.display()),
    };
    hosts.map(parse_address).collect()
}

impl ClusterArgs {
    /// Returns the cluster, or `None` for a single process.
    pub fn build_cluster(&self) -> Result<Option<Cluster>> {
        let processes = self.processes.map(usize::from);
        let mut addresses: Vec<String> = match &self.hosts {
            Some(file) => read_hosts(file)?,
            None => (self.port..=u16::MAX)
                .take(processes.unwrap_or(1))
                .map(|port| format!("127.0.0.1:{port}"))
                .collect(),
        };
        let processes = processes.unwrap_or(addresses.len().max(1));
        let (count, process) = (addresses.len(), self.process);
        ensure!(count >= processes, "--processes is {processes}, but there are {count} addresses");
        ensure!(process < processes, "--process {process} must be below --processes {processes}");
        addresses.truncate(processes);
        let timeout = Duration::from_secs(self.peer_timeout);
        Ok((processes > 1).then_some(Cluster { addresses, process_index: process, timeout }))
    }
}
