# See docs/install.md for how to run this image.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/slowmode ./cmd/slowmode \
 && mkdir /out/data

# Certificates, a /tmp for uploads, a user that is not root, and nothing else.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/slowmode /usr/bin/slowmode
COPY --from=build --chown=nonroot:nonroot /out/data /data
WORKDIR /data
VOLUME /data
ENV SLOWMODE_ADMIN_TOKEN_FILE=/data/slowmode.token
EXPOSE 8080
ENTRYPOINT ["slowmode"]
CMD ["run", "--listen", ":8080"]
