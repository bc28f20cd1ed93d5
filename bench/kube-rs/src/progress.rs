//! The two pages that the driver polls. A web framework would add to this side's memory for nothing.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

pub struct Progress {
    caches: usize,
    pub synced: AtomicUsize,
    pub reconciles: AtomicUsize,
}

impl Progress {
    pub fn new(caches: usize) -> Self {
        Self { caches, synced: AtomicUsize::new(0), reconciles: AtomicUsize::new(0) }
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(self.clone().answer(stream));
        }
    }

    async fn answer(self: Arc<Self>, mut stream: TcpStream) -> std::io::Result<()> {
        let (reader, mut writer) = stream.split();
        let mut lines = BufReader::new(reader).lines();
        while let Some(request) = lines.next_line().await? {
            while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}
            let waits = request.starts_with("GET /readyz") && self.synced.load(Relaxed) < self.caches;
            let status = if waits { "503 Service Unavailable" } else { "200 OK" };
            let body = self.reconciles.load(Relaxed).to_string();
            let response = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
            writer.write_all(response.as_bytes()).await?;
        }
        Ok(())
    }
}
