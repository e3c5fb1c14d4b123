# Watches a job whose image knows nothing of warptape, and keeps the tape when the pod dies. Needs Kubernetes 1.29.
# Replace both images, and the command after "--".
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: warptape-tapes
spec:
  accessModes: [ReadWriteOnce] # ReadWriteMany for pods on several nodes
  resources:
    requests: {storage: 20Gi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      # The job's time to end, and then the keeper's.
      terminationGracePeriodSeconds: 90
      # One user for all containers, since a ring is private to its owner.
      securityContext: {runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000}
      initContainers:
        - name: install
          image: registry.example/warptape:0.1.0
          command: [cp, -R, /opt/warptape, /warptape/]
          volumeMounts:
            - {name: warptape, mountPath: /warptape}
        # It is stopped after the job. If that was killed together with its writer, as by the memory limit, `last` takes
        # the rest of the tape from the ring.
        - name: keeper
          image: registry.example/warptape:0.1.0
          restartPolicy: Always
          command:
            - sh
            - -c
            - |
              finish() {
                kill "$sleeper"
                warptape last "$WARPTAPE_OUTPUT"
                [ -z "$WARPTAPE_PUSH" ] || warptape push "$WARPTAPE_OUTPUT"
                exit "$?"
              }
              trap finish TERM
              sleep infinity &
              sleeper=$!
              wait
          env: &variables
            - name: WARPTAPE_JOB
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}}
            - {name: WARPTAPE_OUTPUT, value: /tapes/$(WARPTAPE_JOB)}
            - {name: WARPTAPE_RING_DIR, value: /dev/shm}
            # With this secret, the tape also goes to a collector.
            - name: WARPTAPE_PUSH
              valueFrom: {secretKeyRef: {name: warptape, key: url, optional: true}}
            - name: WARPTAPE_API_KEY
              valueFrom: {secretKeyRef: {name: warptape, key: key, optional: true}}
          volumeMounts: &mounts
            - {name: warptape, mountPath: /warptape, readOnly: true}
            - {name: rings, mountPath: /dev/shm}
            - {name: tapes, mountPath: /tapes}
      containers:
        - name: job
          image: registry.example/your-job
          command: [/warptape/warptape/bin/warptape, watch, --, python, train.py]
          env: *variables
          volumeMounts: *mounts
          resources:
            limits: {nvidia.com/gpu: 1}
      volumes:
        - name: warptape
          emptyDir: {}
        - name: rings
          emptyDir: {medium: Memory}
        - name: tapes
          persistentVolumeClaim: {claimName: warptape-tapes}
