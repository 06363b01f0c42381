# One run from inside the cluster, where the BEs' own addresses can be reached. Push the image that the Dockerfile
# beside this file makes, name it below, and then:
#
#   kubectl create configmap cdcbench --from-file=environment.yaml
#   kubectl create secret generic cdcbench --from-env-file=passwords.env    # SOURCE_PASSWORD and DORIS_PASSWORD
#   kubectl apply --filename job.yaml
#   kubectl logs --follow job/cdcbench
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: cdcbench-results
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: cdcbench
spec:
  # A run that fails has given its verdict, and a retry could only hide it.
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      # Time to drop the run's databases and replication slot.
      terminationGracePeriodSeconds: 300
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001}
      containers:
        - name: cdcbench
          image: registry.example/cdcbench
          args: [run, smoke, --source, mariadb, --env, /etc/cdcbench/environment.yaml, --out, /results/smoke]
          envFrom:
            - secretRef: {name: cdcbench}
          # No CPU limit: a throttled harness would read as a slow pipeline.
          resources:
            requests: {cpu: "4", memory: 4Gi}
          volumeMounts:
            - {name: environment, mountPath: /etc/cdcbench, readOnly: true}
            - {name: results, mountPath: /results}
      volumes:
        - name: environment
          configMap: {name: cdcbench}
        - name: results
          persistentVolumeClaim: {claimName: cdcbench-results}
