# From the checkout's root, on the Jetson: docker build -f deploy/jetson/Dockerfile -t irislatch .
# BASE must be of the device's own JetPack, with TensorRT, OpenCV and nvcc.
ARG BASE=nvcr.io/nvidia/l4t-jetpack:r36.4.0
FROM ${BASE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends g++ python3-dev python3-venv
COPY . /source
RUN /source/deploy/jetson/install.sh --no-service

FROM ${BASE}
COPY --from=build /opt/irislatch /opt/irislatch
RUN useradd --system --groups video irislatch && install -d -o irislatch -m 700 /data
ENV PATH=/opt/irislatch/bin:/usr/local/cuda/bin:$PATH \
    HOME=/data NUMBA_CACHE_DIR=/data/.cache/numba \
    IRISLATCH_STORE=/data/kiosk.db IRISLATCH_BACKEND=tensorrt
USER irislatch
WORKDIR /data
VOLUME /data
ENTRYPOINT ["irislatch"]
CMD ["serve"]
