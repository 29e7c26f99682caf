# One agent on each node, for all its processes. docs/fleets.md has the steps and the secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: aeprof
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: aeprof
  namespace: aeprof
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: aeprof
  template:
    metadata:
      labels:
        app.kubernetes.io/name: aeprof
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      containers:
        - name: aeprof
          image: aeprof # replace with the image that you built from Containerfile
          args:
            - serve
            - --all
            - --listen=0.0.0.0:9477
            - --token-file=/etc/aeprof/tokens/tokens
            - --tls-cert=/etc/aeprof/tls/tls.crt
            - --tls-key=/etc/aeprof/tls/tls.key
          ports:
            - name: aeprof
              containerPort: 9477
          # An HTTP probe would need a token.
          readinessProbe:
            tcpSocket:
              port: aeprof
          resources:
            requests:
              cpu: 20m
              memory: 256Mi
            limits:
              memory: 1Gi
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          volumeMounts:
            - name: tokens
              mountPath: /etc/aeprof/tokens
              readOnly: true
            - name: tls
              mountPath: /etc/aeprof/tls
              readOnly: true
      volumes:
        - name: tokens
          secret:
            secretName: aeprof-tokens
            defaultMode: 0400
        - name: tls
          secret:
            secretName: aeprof-tls
            defaultMode: 0400
