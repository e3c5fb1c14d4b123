# The monitor on every NVIDIA node. Replace the image with the one that you built from deploy/Dockerfile.
apiVersion: v1
kind: Namespace
metadata:
  name: warptape
  labels:
    pod-security.kubernetes.io/enforce: privileged # for hostPID and hostPath
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: warptape-monitor
  namespace: warptape
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: warptape-monitor}
  template:
    metadata:
      labels: {app.kubernetes.io/name: warptape-monitor}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9847"}
    spec:
      # Both are the GPU Operator's.
      runtimeClassName: nvidia
      nodeSelector: {nvidia.com/gpu.present: "true"}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      automountServiceAccountToken: false
      # To name the processes on the GPUs, and to read the watched ones' rings.
      hostPID: true
      containers:
        - name: monitor
          image: registry.example/warptape:0.1.0
          # Each pod has a host name of its own, and would leave its predecessors' tapes to grow in number.
          args: [monitor, --output, /var/lib/warptape-monitor, --listen, "0.0.0.0:9847", --host, $(NODE)]
          env:
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            # It sees every GPU, and takes none from the scheduler.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
          ports:
            - {name: metrics, containerPort: 9847}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL], add: [DAC_READ_SEARCH, SYS_PTRACE]}
          volumeMounts:
            - {name: tape, mountPath: /var/lib/warptape-monitor}
      volumes:
        - name: tape
          hostPath: {path: /var/lib/warptape-monitor, type: DirectoryOrCreate}
