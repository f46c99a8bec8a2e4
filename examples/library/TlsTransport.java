import java.io.IOException;
import java.io.InputStream;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.TrustManagerFactory;
import upsi.Connection;
import upsi.Transport;

/** TLS 1.3 to a server whose certificate names its host and comes from a given authority. */
final class TlsTransport implements Transport {
  private static final int TIMEOUT_MILLISECONDS = 60_000;

  private final String host;
  private final int port;
  private final SSLSocketFactory factory;

  /** {@code authorities} holds the only certificates to trust, in PEM. */
  TlsTransport(String host, int port, InputStream authorities)
      throws GeneralSecurityException, IOException {
    KeyStore trusted = KeyStore.getInstance(KeyStore.getDefaultType());
    trusted.load(null, null);
    CertificateFactory reader = CertificateFactory.getInstance("X.509");
    for (Certificate certificate : reader.generateCertificates(authorities)) {
      trusted.setCertificateEntry("authority-" + trusted.size(), certificate);
    }
    TrustManagerFactory trust =
        TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
    trust.init(trusted);
    SSLContext context = SSLContext.getInstance("TLSv1.3");
    context.init(null, trust.getTrustManagers(), null);
    this.host = host;
    this.port = port;
    this.factory = context.getSocketFactory();
  }

  @Override
  public Connection open() throws IOException {
    Socket plain = new Socket();
    try {
      plain.connect(new InetSocketAddress(host, port), TIMEOUT_MILLISECONDS);
      plain.setSoTimeout(TIMEOUT_MILLISECONDS);
      plain.setTcpNoDelay(true);
      SSLSocket socket = (SSLSocket) factory.createSocket(plain, host, port, true);
      SSLParameters parameters = socket.getSSLParameters();
      parameters.setProtocols(new String[] {"TLSv1.3"});
      // Without this, an SSLSocket takes a trusted certificate for any host.
      parameters.setEndpointIdentificationAlgorithm("HTTPS");
      socket.setSSLParameters(parameters);
      socket.startHandshake();
      return new Connection(socket);
    } catch (IOException | RuntimeException e) {
      plain.close();
      throw e;
    }
  }
}
