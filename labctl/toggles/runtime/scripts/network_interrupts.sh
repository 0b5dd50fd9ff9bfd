# shellcheck shell=sh
# Prints the folder of each network interface that has a device and is not down.
network_interfaces() {
  for interface in /sys/class/net/*; do
    [ -e "$interface/device" ] && ! grep -qsx down "$interface/operstate" && echo "$interface"
  done
}

# Prints INTERFACE.POSITION NUMBER for each of their interrupts. A reboot may change the numbers, but not the positions.
network_interrupts() {
  for interface in $(network_interfaces); do
    name=${interface##*/} device=$(readlink -f "$interface/device")
    {
      # A virtio device has no list of its interrupts, but their handlers have its name.
      ls -d /proc/irq/*/"$name"/ /proc/irq/*/"$name"-*/ /proc/irq/*/"${device##*/}"/ /proc/irq/*/"${device##*/}"-*/
      for vector in "$device"/msi_irqs/*; do
        [ -e "$vector" ] && printf '%s\n' /proc/irq/"${vector##*/}"/*/
      done
    } 2>/dev/null | awk -F / -v name="$name" '$(NF - 1) != "*" { print name, $(NF - 2), $(NF - 1) }' | sort -k 3V -k 2n
  done | awk '!seen[$2]++ { print $1 "." count[$1]++, $2 }'
}
