//! Servers on loopback that pass a host's connections on to the API server: a forward proxy, and a
//! TLS front whose certificate can be replaced.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

/// Gives each connection to `handle`. It listens until the runtime is dropped.
fn listen<F>(handle: impl Fn(TcpStream) -> F + Send + 'static) -> (u16, Runtime)
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let port = listener.local_addr().unwrap().port();
    runtime.spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(handle(socket));
        }
    });
    (port, runtime)
}

/// A proxy that speaks HTTP CONNECT and SOCKS5, and connects every client to one loopback port.
pub struct ForwardProxy {
    pub address: String,
    tunnels: Arc<AtomicUsize>,
    _runtime: Runtime,
}

impl ForwardProxy {
    pub fn to(upstream: u16) -> Self {
        let tunnels = Arc::new(AtomicUsize::new(0));
        let counter = tunnels.clone();
        let (port, _runtime) = listen(move |mut client| {
            counter.fetch_add(1, Ordering::Relaxed);
            async move {
                accept_tunnel(&mut client).await?;
                let mut server = TcpStream::connect(("127.0.0.1", upstream)).await?;
                copy_bidirectional(&mut client, &mut server).await.map(drop)
            }
        });
        Self { address: format!("127.0.0.1:{port}"), tunnels, _runtime }
    }

    pub fn was_used(&self) -> bool {
        self.tunnels.load(Ordering::Relaxed) > 0
    }
}

async fn accept_tunnel(client: &mut TcpStream) -> io::Result<()> {
    const SOCKS5: u8 = 5;
    let mut head = vec![client.read_u8().await?];
    if head != [SOCKS5] {
        while !head.ends_with(b"\r\n\r\n") {
            head.push(client.read_u8().await?);
        }
        return client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await;
    }
    let methods = client.read_u8().await?;
    client.read_exact(&mut vec![0; methods.into()]).await?;
    client.write_all(&[SOCKS5, 0]).await?;
    // The request has four fixed bytes, a host name after its length, and a port.
    client.read_u32().await?;
    let name = client.read_u8().await?;
    client.read_exact(&mut vec![0; usize::from(name) + 2]).await?;
    client.write_all(&[SOCKS5, 0, 0, 1, 127, 0, 0, 1, 0, 0]).await
}

/// Serves TLS in front of a plain HTTP server.
pub struct TlsFront {
    pub port: u16,
    /// The certificate in use, and what closes the connections that were made with it.
    current: Arc<Mutex<Option<(TlsAcceptor, CancellationToken)>>>,
    _runtime: Runtime,
}

impl TlsFront {
    /// It accepts nothing until the first [`TlsFront::rotate`].
    pub fn before(url: &str) -> Self {
        let current = Arc::new(Mutex::new(None::<(TlsAcceptor, CancellationToken)>));
        let (shared, upstream) = (current.clone(), url.trim_start_matches("http://").to_owned());
        let (port, _runtime) = listen(move |client| {
            let (current, upstream) = (shared.lock().clone(), upstream.clone());
            async move {
                let (acceptor, rotated) = current.ok_or(io::ErrorKind::NotConnected)?;
                let (mut client, mut server) =
                    (acceptor.accept(client).await?, TcpStream::connect(upstream).await?);
                rotated.run_until_cancelled(copy_bidirectional(&mut client, &mut server)).await;
                Ok(())
            }
        });
        Self { port, current, _runtime }
    }

    /// Closes every connection, and serves under a new CA from now on. Gives that CA's certificate.
    pub fn rotate(&self) -> String {
        let mut ca = CertificateParams::default();
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca.distinguished_name.push(DnType::CommonName, "a cluster's CA");
        let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let leaf = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &ca).unwrap();
        self.serve(&leaf, &key);
        ca.pem()
    }

    /// Closes every connection, and presents `certificate` from now on.
    pub fn serve(&self, certificate: &rcgen::Certificate, key: &KeyPair) {
        let provider = rustls::crypto::CryptoProvider::get_default().unwrap().clone();
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate.der().clone()],
                PrivateKeyDer::try_from(key.serialize_der()).unwrap(),
            );
        let next = (TlsAcceptor::from(Arc::new(config.unwrap())), CancellationToken::new());
        if let Some((_, rotated)) = self.current.lock().replace(next) {
            rotated.cancel();
        }
    }

    /// Presents a certificate for `name` such as `openssl req -x509` makes, and gives it.
    pub fn serve_self_signed(&self, name: &str) -> String {
        let (mut params, key) =
            (CertificateParams::new([name.to_owned()]).unwrap(), KeyPair::generate().unwrap());
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let certificate = params.self_signed(&key).unwrap();
        self.serve(&certificate, &key);
        certificate.pem()
    }
}
