# Four ranks as a Kubernetes Indexed Job. Make the secret and the volume first:
#
#   kubectl create secret generic solver --from-literal=secret="$(openssl rand -hex 32)"
#
# When a pod fails or is evicted, all ranks end and are started again, and go on
# from the newest snapshot.
apiVersion: v1
kind: Service
metadata:
  name: solver
spec:
  clusterIP: None # gives pod 0 the name solver-0.solver
  publishNotReadyAddresses: true
  selector:
    job-name: solver
---
apiVersion: batch/v1
kind: Job
metadata:
  name: solver
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimit: 40 # each failure of the job counts once for every rank
  podFailurePolicy: # needs Kubernetes 1.26
    rules:
      - action: Ignore # the job stopped after a snapshot
        onExitCodes: {containerName: solver, operator: In, values: [75]}
      - action: Ignore # the pod was evicted or preempted
        onPodConditions:
          - {type: DisruptionTarget, status: "True"}
  template:
    spec:
      subdomain: solver
      restartPolicy: Never
      terminationGracePeriodSeconds: 30 # more than checkpoint_grace
      containers:
        - name: solver
          image: solver:1.0
          env:
            - {name: MCA_PARAM_bootstrap_env_address, value: "solver-0.solver:7600"}
            - {name: MCA_PARAM_bootstrap_env_size, value: "4"}
            - {name: MCA_PARAM_checkpoint_dir, value: /data/ckpt}
            - {name: MCA_PARAM_checkpoint_interval, value: auto}
            - {name: MCA_PARAM_checkpoint_resume, value: "true"}
            - name: MCA_SECRET
              valueFrom:
                secretKeyRef: {name: solver, key: secret}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: solver # ReadWriteMany
