#include "serve/tls.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "core/error.h"
#include "net/tcp.h"

namespace upsi::serve {
namespace {

using Bio = Owned<BIO, BIO_free>;
using X509Certificate = Owned<X509, X509_free>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;

Bio Reading(const std::string& text) {
  return Bio(CheckOpenSsl(BIO_new_mem_buf(text.data(), static_cast<int>(text.size()))));
}

std::string Written(const std::function<int(BIO*)>& write) {
  const Bio memory(CheckOpenSsl(BIO_new(BIO_s_mem())));
  CheckOpenSsl(write(memory.get()));
  char* text = nullptr;
  const long size = BIO_get_mem_data(memory.get(), &text);
  return {text, static_cast<size_t>(size)};
}

std::vector<X509Certificate> CertificatesIn(const std::string& pem, const std::string& what) {
  const Bio input = Reading(pem);
  std::vector<X509Certificate> certificates;
  while (X509* const next = PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr)) {
    certificates.emplace_back(next);
  }
  const bool has_ended = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  ERR_clear_error();
  if (!has_ended) throw UsageError(what + " holds a damaged certificate");
  if (certificates.empty()) throw UsageError(what + " holds no certificate in PEM");
  return certificates;
}

// No session is resumed, since a ticket would link the visits of a client that has no name.
std::shared_ptr<SSL_CTX> NewContext(const SSL_METHOD* method) {
  std::shared_ptr<SSL_CTX> context(CheckOpenSsl(SSL_CTX_new(method)), SSL_CTX_free);
  CheckOpenSsl(SSL_CTX_set_min_proto_version(context.get(), TLS1_3_VERSION));
  CheckOpenSsl(SSL_CTX_set_num_tickets(context.get(), 0));
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  // Every message has its length, so a stream that is cut short is noticed without close_notify.
  SSL_CTX_set_options(context.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE);
  SSL_CTX_set_read_ahead(context.get(), 1);
  return context;
}

std::shared_ptr<SSL_CTX> ClientContext(const Trust& trust) {
  std::shared_ptr<SSL_CTX> context = NewContext(TLS_client_method());
  for (const auto& authority : CertificatesIn(trust.authorities, "the list of authorities")) {
    CheckOpenSsl(X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), authority.get()));
  }
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  return context;
}

Tls ClientTls(SSL_CTX* context, const std::string& name) {
  Tls tls(CheckOpenSsl(SSL_new(context)));
  SSL_set_connect_state(tls.get());
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls.get()), name.c_str()) == 0) {
    CheckOpenSsl(SSL_set1_host(tls.get(), name.c_str()));
    CheckOpenSsl(SSL_set_tlsext_host_name(tls.get(), name.c_str()));
  }
  return tls;
}

}  // namespace

Certificate SelfSignedCertificate(const std::string& name) {
  constexpr long kDay = 24L * 60 * 60;
  const Key key(CheckOpenSsl(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")));
  const X509Certificate owner(CheckOpenSsl(X509_new()));
  X509* const certificate = owner.get();
  X509_NAME* const subject = X509_get_subject_name(certificate);
  const ByteView text = AsBytes(name);
  CheckOpenSsl(X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_UTF8, text.data(),
                                          static_cast<int>(text.size()), -1, 0));
  CheckOpenSsl(X509_set_issuer_name(certificate, subject));
  // The clocks of phones and hosts may be behind.
  CheckOpenSsl(X509_gmtime_adj(X509_getm_notBefore(certificate), -365 * kDay));
  CheckOpenSsl(X509_gmtime_adj(X509_getm_notAfter(certificate), 7 * kDay));
  CheckOpenSsl(X509_set_pubkey(certificate, key.get()));
  CheckOpenSsl(X509_sign(certificate, key.get(), EVP_sha256()));
  return {Written([&](BIO* out) { return PEM_write_bio_X509(out, certificate); }),
          Written([&](BIO* out) {
            return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
          })};
}

ServerTls::ServerTls(const Certificate& certificate) : context_(NewContext(TLS_server_method())) {
  const auto chain = CertificatesIn(certificate.chain, "the certificate's file");
  // Without a callback, OpenSSL would ask the terminal for a pass phrase.
  const auto no_pass_phrase = [](char*, int, int, void*) { return -1; };
  const Key key(
      PEM_read_bio_PrivateKey(Reading(certificate.key).get(), nullptr, no_pass_phrase, nullptr));
  if (!key) throw UsageError("the key's file holds no private key in PEM without a pass phrase");
  if (X509_check_private_key(chain[0].get(), key.get()) != 1) {
    throw UsageError("the key does not belong to the first certificate in the certificate's file");
  }
  CheckOpenSsl(SSL_CTX_use_certificate(context_.get(), chain[0].get()));
  CheckOpenSsl(SSL_CTX_use_PrivateKey(context_.get(), key.get()));
  for (const auto& issuer : std::span(chain).subspan(1)) {
    CheckOpenSsl(SSL_CTX_add1_chain_cert(context_.get(), issuer.get()));
  }
}

Tls ServerTls::New() const {
  Tls tls(CheckOpenSsl(SSL_new(context_.get())));
  SSL_set_accept_state(tls.get());
  return tls;
}

session::Connector Dial(const Remote& remote, double timeout_seconds) {
  if (!IsLoopback(remote.host) && !remote.trust) {
    throw UsageError("a connection to " + remote.host + " needs TLS, since that is not loopback");
  }
  if (remote.trust && remote.trust->name.empty()) throw UsageError("TLS needs the server's name");
  const auto context = remote.trust ? ClientContext(*remote.trust) : nullptr;
  return [=](const std::string& peer) {
    return std::make_unique<Connection>(
        ConnectAny(remote.host, remote.port, timeout_seconds),
        remote.trust ? ClientTls(context.get(), remote.trust->name) : nullptr, peer,
        Timeouts{timeout_seconds});
  };
}

}  // namespace upsi::serve
