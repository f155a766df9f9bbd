# Stands in for a real restart: the service is healthy if its pool can take the load.
size=$(sed -n 's/^pool_size = //p' checkout.conf)
if [ "$size" -ge 20 ]; then state='INFO  healthy'; else state='ERROR no free connection'; fi
echo "$(date +%T) $state (pool_size $size)" | tee -a checkout.log
