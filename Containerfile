FROM python:3.11-slim

# By name: Docker does not read .containerignore, and a copied .env would stay in its layer.
COPY LICENSE NOTICE README.md constraints.txt pyproject.toml /source/
COPY src /source/src
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && rm -r /source \
    && install -d -m 1777 /state /work

# The user id may be any, with no home of its own, so all that is written goes to /state.
ENV SECJUDGE_HOME=/state \
    HOME=/state \
    TMPDIR=/state

# OpenShift puts its service CA in every pod. It is trusted beside the system's roots, and
# where the file is absent only those are.
ENV SSL_CERT_FILE=/var/run/secrets/kubernetes.io/serviceaccount/service-ca.crt \
    SSL_CERT_DIR=/etc/ssl/certs

WORKDIR /work
USER 1001
ENTRYPOINT ["secjudge"]
CMD ["--help"]
